"""What a review shows next, and how many animals it implies. Nothing here imports torch."""

from mmhandfish.counting.count import Count
from mmhandfish.counting.estimator import count_animals
from mmhandfish.counting.ordering import Ordering
from mmhandfish.counting.sampling import Draw, draw_frames
from mmhandfish.counting.tally import Tally

__all__ = ["Count", "Draw", "Ordering", "Tally", "count_animals", "draw_frames"]
