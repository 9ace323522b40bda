"""Draw training samples as the detector gets them: after copy-paste, crops and flips, with their boxes."""

from pathlib import Path

from mmhandfish.cli import run


def main() -> None:
    from mmhandfish.engine.arguments import config_from, config_parser

    parser = config_parser(__doc__)
    parser.add_argument("--out", type=Path, default=Path("samples.jpg"), help="the picture to write")
    parser.add_argument("--count", type=int, default=16)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    cfg = config_from(args)

    import numpy as np
    from mmdet.registry import DATASETS
    from mmengine.registry import init_default_scope

    from mmhandfish.utils.drawing import contact_sheet, draw_boxes
    from mmhandfish.utils.images import write_image
    from mmhandfish.utils.outputs import claim

    init_default_scope("mmdet")
    np.random.seed(args.seed)
    dataset = DATASETS.build(cfg.train_dataloader.dataset)
    pictures = []
    for index in np.resize(np.random.permutation(len(dataset)), args.count).tolist():
        sample = dataset[index]
        boxes = sample["data_samples"].gt_instances.bboxes.numpy()
        pictures.append(draw_boxes(sample["inputs"].permute(1, 2, 0).numpy(), boxes))
    with (
        claim(args.out.parent, [args.out.name], kind="samples", overwrite=args.overwrite) as outputs,
        outputs.write(args.out.name) as temporary,
    ):
        write_image(temporary, contact_sheet(pictures))
    print(args.out)


if __name__ == "__main__":
    run(main)
