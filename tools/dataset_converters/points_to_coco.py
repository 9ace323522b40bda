"""`mmhandfish convert`, where MMDetection keeps its dataset converters.

python tools/dataset_converters/points_to_coco.py points.csv --images images/ --out boxes.json
"""

from mmhandfish.cli import labelling, run

if __name__ == "__main__":
    run(labelling.app)
