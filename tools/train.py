"""Train one config. The work folder can then be given to `mmhandfish scan`."""

from mmhandfish.cli import run


def main() -> None:
    from mmhandfish.engine.arguments import config_from, config_parser

    parser = config_parser(__doc__)
    parser.add_argument("--amp", action="store_true", help="mixed precision: float16 on a GPU, bfloat16 on a CPU")
    parser.add_argument("--resume", nargs="?", const=True, help="continue from the last checkpoint, or from this one")
    args = parser.parse_args()
    cfg = config_from(args)
    cfg.amp = args.amp or cfg.get("amp", False)
    cfg.resume = True if args.resume == "auto" else args.resume or cfg.get("resume", False)

    from mmhandfish.engine.runner import train

    train(cfg)


if __name__ == "__main__":
    run(main)
