"""MMDetection's usual command-line flags, for the scripts in tools/."""

import argparse
from pathlib import Path

from mmengine.config import Config, DictAction

from mmhandfish.utils.config import load_config


def config_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("config", type=Path, help="config file")
    parser.add_argument("--work-dir", help="folder for the output (default: work_dirs/CONFIG)")
    parser.add_argument("--cfg-options", nargs="+", action=DictAction, metavar="KEY=VALUE", help="override settings")
    parser.add_argument("--device", help="cpu, cuda, cuda:N or mps (Apple; untested). Default: a GPU, if there is one")
    parser.add_argument("--overwrite", action="store_true", help="also replace files that this tool did not make")
    parser.add_argument("--launcher", choices=["none", "pytorch", "slurm", "mpi"], default="none")
    parser.add_argument("--local-rank", "--local_rank", help=argparse.SUPPRESS)
    return parser


def config_from(args: argparse.Namespace) -> Config:
    cfg = load_config(args.config, args.cfg_options)
    cfg.launcher = args.launcher
    cfg.work_dir = args.work_dir or cfg.get("work_dir") or f"work_dirs/{args.config.stem}"
    return cfg
