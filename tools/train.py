"""Train one config. The work folder can then be given to `mmhandfish scan`."""

from mmhandfish.cli import run


def main() -> None:
    from mmhandfish.engine.arguments import config_from, config_parser

    parser = config_parser(__doc__)
    parser.add_argument("--amp", action="store_true", help="mixed precision: float16 on a GPU, bfloat16 on a CPU")
    parser.add_argument("--resume", nargs="?", const=True, help="continue from the last checkpoint, or from this one")
    parser.add_argument("--auto-scale-lr", action="store_true", help="scale the rate by the config's `auto_scale_lr`")
    args = parser.parse_args()
    cfg = config_from(args)
    cfg.amp = args.amp or cfg.get("amp", False)
    cfg.resume = True if args.resume == "auto" else args.resume or cfg.get("resume", False)
    if args.auto_scale_lr:
        if "base_batch_size" not in cfg.get("auto_scale_lr", {}):
            parser.error("--auto-scale-lr needs `auto_scale_lr = dict(base_batch_size=…)` in the config")
        cfg.auto_scale_lr.enable = True

    from mmhandfish.engine.runner import train

    train(cfg, device=args.device, overwrite=args.overwrite)


if __name__ == "__main__":
    run(main)
