"""Records of a review's confirmed animals: tables, a Darwin Core Archive, training sets, crops and a map.

from mmhandfish.records import Options, write_records
from mmhandfish.review.scans import ScanReview

write_records(ScanReview("results").findings(), "records", ["dwca"], Options(taxa="taxa.csv"))
"""

from mmhandfish.records.confirmed import write_confirmed
from mmhandfish.records.export import Options
from mmhandfish.records.formats import DOWNLOADS, FORMATS, download, write_records

__all__ = ["DOWNLOADS", "FORMATS", "Options", "download", "write_confirmed", "write_records"]
