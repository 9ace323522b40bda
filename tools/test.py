"""Score a checkpoint on a config's test set. The last line has the figures, AP50 first."""

from mmhandfish.cli import run


def main() -> None:
    from mmhandfish.engine.arguments import config_from, config_parser

    parser = config_parser(__doc__)
    parser.add_argument("checkpoint", help="iter_N.pth or model.safetensors")
    parser.add_argument("--out", help="a .pkl file for the predictions")
    parser.add_argument("--show-dir", help="folder for the frames with their boxes, under the work folder if relative")
    parser.add_argument("--show", action="store_true", help="show the frames with their boxes in a window")
    parser.add_argument("--wait-time", type=float, default=2, help="seconds that --show shows each frame")
    parser.add_argument("--tta", action="store_true", help="also predict in each frame's mirror image")
    args = parser.parse_args()

    from mmengine.dist import is_main_process

    from mmhandfish.engine.testing import test
    from mmhandfish.utils.wording import shown

    metrics = test(
        config_from(args),
        args.checkpoint,
        device=args.device,
        out=args.out,
        show_dir=args.show_dir,
        show_seconds=args.wait_time if args.show else None,
        tta=args.tta,
        overwrite=args.overwrite,
    )
    if is_main_process():
        print("  ".join(f"{name} {shown(value)}" for name, value in metrics.items()))


if __name__ == "__main__":
    run(main)
