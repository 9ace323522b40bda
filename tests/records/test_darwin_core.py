from dataclasses import replace
from xml.etree import ElementTree
from zipfile import ZipFile

import pytest
from dwca.read import DwCAReader
from generated_results import rows_of

from mmhandfish.records import Options, write_records
from mmhandfish.records.taxa import read_taxa
from mmhandfish.utils.errors import InputError

TAXA = "label,scientificName,scientificNameID\nfish,Brachionichthys hirsutus,11\nray,Rajidae,22\ncrab,Brachyura,33\n"
# Terms of the standard (https://dwc.tdwg.org/terms/), by the tables that GBIF allows them in.
RECORD = {"eventID", "informationWithheld", "dataGeneralizations"}
EVENT = """parentEventID samplingProtocol samplingEffort eventDate fieldNumber decimalLatitude decimalLongitude
    geodeticDatum coordinateUncertaintyInMeters minimumDepthInMeters maximumDepthInMeters"""
OCCURRENCE = """occurrenceID basisOfRecord occurrenceStatus individualCount occurrenceRemarks verbatimIdentification
    identifiedBy dateIdentified identificationVerificationStatus scientificName scientificNameID taxonRank kingdom
    vernacularName"""


@pytest.fixture
def publish(tmp_path):
    """The events and occurrences of an archive, as an independent reader finds them."""

    def terms(row):
        return {term.removeprefix("http://rs.tdwg.org/dwc/terms/"): value for term, value in row.data.items()}

    def write(findings, taxa=TAXA, **options):
        (tmp_path / "taxa.csv").write_text(taxa)
        (path,) = write_records(findings, tmp_path / "out", ["dwca"], Options(tmp_path / "taxa.csv", **options))
        with DwCAReader(str(path)) as archive:
            assert archive.descriptor.core.type == "http://rs.tdwg.org/dwc/terms/Event"
            assert archive.orphaned_extension_rows() == {"occurrence.txt": {}}
            events = {row.id: terms(row) for row in archive}
            return events, [terms(row) | {"event": events[core.id]} for core in archive for row in core.extensions]

    return write


@pytest.mark.parametrize("exact", [False, True])
def test_structure(findings, publish, exact):
    events, occurrences = publish(findings, exact_positions=exact)
    assert set().union(*events.values()) <= RECORD | set(EVENT.split())
    assert set().union(*occurrences) - {"event"} <= RECORD | set(OCCURRENCE.split())
    assert sorted(event["samplingEffort"] for event in events.values() if not event["parentEventID"]) == [
        "3 frames scanned; 0 searched in full",
        "6 frames scanned; 3 searched in full",
    ]
    assert len(events) == 6 and {event["parentEventID"] for event in events.values()} <= {"", *events}
    assert len({row["occurrenceID"] for row in occurrences}) == len(occurrences) == 7


def test_one_occurrence_a_sighting_and_absences_only_where_searched(findings, publish):
    _, occurrences = publish(findings, exact_positions=True)
    columns = "verbatimIdentification", "occurrenceStatus", "individualCount"
    assert sorted((row["event"]["fieldNumber"], *(row[name] for name in columns)) for row in occurrences) == [
        ("clip.mp4#t=1.000", "ray", "present", "1"),
        ("dive7/doubt.png", "fish", "absent", "0"),  # but not of the ray, which may be there
        ("dive7/empty.tif", "fish", "absent", "0"),
        ("dive7/empty.tif", "ray", "absent", "0"),
        ("dive7/f2.jpg", "crab", "present", "1"),
        ("dive7/f2.jpg", "fish", "present", "1"),
        ("dive7/f2.jpg", "ray", "absent", "0"),
    ]
    ray = next(row for row in occurrences if row["event"]["fieldNumber"].startswith("clip"))
    assert (ray["scientificName"], ray["scientificNameID"]) == ("Rajidae", "urn:lsid:marinespecies.org:taxname:22")
    place = "eventDate", "decimalLatitude", "minimumDepthInMeters", "maximumDepthInMeters"
    assert [ray["event"][name] for name in place] == ["2024-03-01T10:15:02+11:00", "-43.123996", "21.7", "23.7"]


def test_by_default_nothing_gives_the_place_away(findings, publish, tmp_path):
    _, occurrences = publish(findings, licence="CC-BY", title="Rays & <fish>")
    for row in occurrences:
        place = "eventDate", "decimalLatitude", "decimalLongitude", "minimumDepthInMeters", "maximumDepthInMeters"
        assert [row["event"][name] for name in place] == ["2024-03-01", "-43.1", "148.0", "20.0", "30.0"]
        assert int(row["event"]["coordinateUncertaintyInMeters"]) == pytest.approx(6900, rel=0.02)  # 5.56 by 4.07 km
        assert "0.1 degrees" in row["dataGeneralizations"] and row["event"]["informationWithheld"]
    with ZipFile(tmp_path / "out/dwca.zip") as archive:
        everything = "".join(archive.read(name).decode() for name in archive.namelist())
        metadata = ElementTree.fromstring(archive.read("eml.xml"))
    assert [word for word in ("43.12", "147.9", "dive7", "clip", "10:15", "21.7") if word in everything] == []
    assert metadata.findtext("dataset/title") == "Rays & <fish>"
    assert "licenses/by/4.0" in metadata.find(".//ulink").get("url")


def test_identifiers_stay_as_the_review_goes_on(findings, publish):
    def identifiers(findings):
        return {row["occurrenceID"] for row in publish(findings)[1] if row["occurrenceStatus"] == "present"}

    early = identifiers(replace(findings, marks=findings.marks[1:2].assign(sighting=5, label="ray", x1=0), searched=()))
    assert len(early) == 1 and early < identifiers(findings)


def test_two_classes_of_one_taxon_and_a_class_left_out(findings, publish):
    _, occurrences = publish(findings, "label,scientificName\nfish,Pisces\nray,Pisces\ncrab,-\n")
    assert sorted(row["occurrenceStatus"] for row in occurrences) == ["absent", "present", "present"]


def test_the_date_line(findings, publish, tmp_path):
    findings.scan.frames["lon"] = [179.87] * 3 + [-179.91] * 6
    assert {row["event"]["decimalLongitude"] for row in publish(findings)[1]} == {"179.9", "-179.9"}
    bounds = ElementTree.fromstring(ZipFile(tmp_path / "out/dwca.zip").read("eml.xml")).find(".//boundingCoordinates")
    assert [float(bound.text) for bound in bounds][:2] == [179.9, -179.9]


@pytest.mark.parametrize("time", ["13/03/2024 10:15:00", "2024:03:13 10:15:00", "2024-03-13 10:15:00", "1710324900"])
def test_times_as_typed(findings, publish, time):
    findings.scan.frames.loc[:, "time"] = time
    assert {row["event"]["eventDate"] for row in publish(findings, exact_positions=True)[1]} == {"2024-03-13T10:15:00"}


def test_what_is_missing_is_asked_for(findings, publish, tmp_path):
    with pytest.raises(InputError, match=r"taxa\.csv has no scientificName for fish, ray, crab"):
        write_records(findings, tmp_path / "out", ["dwca"])
    assert [row["label"] for row in rows_of(tmp_path / "scan/taxa.csv")] == ["fish", "ray", "crab"]
    findings.scan.frames.loc[:, "time"] = None
    with pytest.raises(InputError, match="--date"):
        publish(replace(findings))
    assert {event["eventDate"] for event in publish(replace(findings), date="2020-02-29")[0].values()} == {"2020-02-29"}
    findings.scan.frames["lat"] = float("nan")
    with pytest.raises(InputError, match="--positions"):
        publish(replace(findings), date="2020-02-29")


def test_names_as_typed_in_a_spreadsheet(tmp_path):
    text = (
        "My species\r\n\r\nClass;Scientific Name;AphiaID\r\n;;\r\n Fish ; Gadus\xa0morhua ;126436\r\n'=é;Rajidae;\r\n"
    )
    (tmp_path / "taxa.csv").write_bytes(text.encode("cp1252"))
    taxa = read_taxa(tmp_path / "taxa.csv", ["fish", "=é"])
    assert taxa["scientificName"].to_dict() == {"fish": "Gadus morhua", "=é": "Rajidae"}
    assert taxa.at["fish", "scientificNameID"] == "urn:lsid:marinespecies.org:taxname:126436"
    (tmp_path / "taxa.csv").write_text("label,scientificName\nfish,Gadus\nfish,Raja\n")
    with pytest.raises(InputError, match="rows 2 and 3 differ on fish"):
        read_taxa(tmp_path / "taxa.csv", ["fish"])
