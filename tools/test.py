"""Score a checkpoint on a config's test set. The last line has the figures, AP50 first."""

from mmhandfish.cli import run


def main() -> None:
    from mmhandfish.engine.arguments import config_from, config_parser

    parser = config_parser(__doc__)
    parser.add_argument("checkpoint", help="iter_N.pth or model.safetensors")
    args = parser.parse_args()

    from mmengine.dist import is_main_process

    from mmhandfish.engine.runner import test

    metrics = test(config_from(args), args.checkpoint)
    if is_main_process():
        print("  ".join(f"{name} {value:.1f}" for name, value in metrics.items()))


if __name__ == "__main__":
    run(main)
