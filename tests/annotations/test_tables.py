import numpy as np
import openpyxl
import pytest

from mmhandfish.annotations import load_annotations
from mmhandfish.utils.errors import InputError

CLEAN = "image,label,x,y\na.jpg,étoile,12.5,30\nb.jpg,urchin,1500,7.25\n"
POINTS = [("a.jpg", "étoile", 12.5, 30), ("b.jpg", "urchin", 1500, 7.25)]


def test_header_only(survey):
    annotations = survey.load("image,label,x,y")
    assert annotations.rows.empty and annotations.to_coco()["images"] == []


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.rstrip(),
        CLEAN.replace("\n", ",,\n"),
        "Dive 4, north reef\n\n" + CLEAN.replace("\n", "\n,,,\n\n"),
        "sep=;\nImage;LABEL;X (px);Y (px)\na.jpg;étoile;12,5;30\nb.jpg;urchin;1.500,0;7,25\n",
        'y, x, Species ,File name\n30, "12,5", "étoile" , a.jpg\n"7,25",1 500,urchin,b.jpg\n',
        'image,label,x,y\na.jpg,étoile,12.5,30\nimage,label,x,y\nb.jpg,urchin,"1,500",7.25\n',
        'image,label,x,y,note\na.jpg,étoile,12.5,30\nb.jpg,urchin,1.5E+03,7.25,"two\nlines",\n',
    ],
)
def test_spreadsheet_forms_give_the_clean_points(survey, content):
    annotations = survey.load(content)
    assert survey.points(annotations) == POINTS and annotations.skipped.empty


def workbook(survey, *sheets):
    book = openpyxl.Workbook()
    book.active.append(["Notes only"])
    for rows in sheets:
        sheet = book.create_sheet()
        for row in (["Title"], [], ["Image", "Label", "X", "Y"], *rows):
            sheet.append(row)
    book.save(survey.folder / "book.xlsx")
    return survey.folder / "book.xlsx"


def test_workbook_with_a_sheet_per_dive(survey):
    annotations = load_annotations(workbook(survey, POINTS[:1], POINTS[1:]))
    assert survey.points(annotations) == POINTS
    assert annotations.rows["row"].tolist() == [4, 8]


def test_workbook_with_a_copied_sheet_is_refused(survey):
    with pytest.raises(InputError, match=r"'a.jpg' is on two sheets"):
        load_annotations(workbook(survey, POINTS, POINTS))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the file is empty"),
        ("a.jpg,fish,1,2\n", "needs the headings image, label, x and y"),
        ("image,label,x\na.jpg,fish,1\n", "row 1: no column for y"),
        ("image,label,x (%),y (%)\na.jpg,fish,10,20\n", "no column for x, y"),
        ('image,label,x,y\na.jpg,fish,"1,234",20\n', "row 2: x is '1,234', which may have decimals or thousands"),
        ("image;label;x;y\na.jpg;fish;10;20\na.jpg;fish;10;1.234\n", "row 3: y is '1.234'"),
        ('image,label,x,y\na.jpg,fish,1,2\na.jpg,"fish,1,2\nb.jpg,fish,1,2\n', "row 3: a quotation mark is never"),
        ('image,label,x,y,note\na.jpg,fish,1,2,"big\nb.jpg,fish,1,2,\n', "row 2: a quotation mark is never"),
        ("image,label,x,y\na.jpg,fish,0.5,0.25\n", "look like fractions.*--format fractions"),
        (b"\xd0\xcf\x11\xe0 legacy", "save it as .xlsx"),
        (b"PK\x03\x04 cut short", "damaged"),
    ],
)
def test_unclear_files_name_the_cause(survey, content, message):
    with pytest.raises(InputError, match=message):
        survey.load(content)


@pytest.mark.parametrize("cells", ["294,545;1,250", "294.545;1.250"])
def test_three_decimals_are_not_thousands_when_that_is_absurd(survey, cells):
    assert survey.points(survey.load(f"image;label;x;y\na;fish;{cells}\n")) == [("a", "fish", 294.545, 1.25)]


def test_bad_rows_are_reported_by_number_and_the_rest_are_read(survey):
    survey.add("a.jpg")
    rows = ["a,fish,5,5", "", "a,fish,201,5", "a,,5,5", "a,fish,left,5", "a,fish,12,5,30,5", "a,fish", ",fish,5,5"]
    annotations = survey.load("\n".join(["image,label,x,y", *rows, "z,fish,5,5", "a,fish,0.5,0.5", "a,fish,0,0"]))
    assert survey.points(annotations) == [("a.jpg", "fish", 5, 5), ("a.jpg", "fish", 0, 0)]
    assert survey.reasons(annotations) == {
        4: "the point is outside the image",
        5: "no label",
        6: "a coordinate is not a number",
        7: "more cells than the header has",
        8: "no position (a whole-frame label)",
        9: "no image name",
        10: "image not found",
        11: "the position looks like fractions, not pixels",
    }
    assert annotations.missing == ["z"]


def test_a_frame_whose_animal_was_skipped_is_not_called_empty(survey):
    survey.add("good.jpg", "outside.jpg", "unplaced.jpg", "empty.jpg")
    annotations = survey.load("image,label,x,y\ngood,fish,5,5\noutside,fish,500,5\nunplaced,fish,,\nempty,,,\n")
    assert annotations.frames.index.tolist() == ["good.jpg", "empty.jpg"]


def test_fractions_on_request(survey):
    survey.add("a.jpg")
    assert survey.points(survey.load("image,label,x,y\na,f,0.5,0.25\n", format="fractions")) == [
        ("a.jpg", "f", 100, 25)
    ]


def test_typed_labels_take_their_most_common_spelling(survey):
    labels = ["Sea star", "sea  star", "Sea star", "SEA STAR "]
    assert survey.load("image,label,x,y\n" + "".join(f"a,{n},5,5\n" for n in labels)).classes == ["Sea star"]


def test_boxes_and_frame_columns(survey):
    annotations = survey.load(
        "file;class;xmin;ymin;xmax;ymax;Latitude;Depth (m);Date;Time;Dive\n"
        "a.jpg;f;10;20;30;60;-43,5;12 m;2024-02-01;10:00:05;d1\n"
    )
    assert survey.points(annotations) == [("a.jpg", "f", 20, 40)] and survey.boxes(annotations) == [[10, 20, 30, 60]]
    frame = annotations.frames.loc["a.jpg", ["lat", "depth", "time", "deployment"]]
    assert frame.tolist() == [-43.5, 12, "2024-02-01 10:00:05", "d1"]


@pytest.mark.parametrize("seed", range(8))
def test_random_dialects_round_trip(survey, seed):
    rng = np.random.default_rng(seed)
    separator, mark, newline = rng.choice([",", ";", "\t"]), rng.choice([".", ","]), rng.choice(["\n", "\r\n"])
    labels = ["fish", "Sand, coarse", 'the "big" one', "a;b", "NA"]
    points = [(f"{rng.integers(9):03}.jpg", rng.choice(labels), *(rng.integers(8, 9000, 2) / 4)) for _ in range(40)]
    order, lines, numbers = rng.permutation(4), ["A title"] * rng.integers(3), []
    for row in [("image", "label", "x", "y"), *points]:
        cells = [cell if isinstance(cell, str) else str(cell).replace(".", mark) for cell in row]
        cells = ['"' + c.replace('"', '""') + '"' if separator in c or '"' in c else c for c in cells]
        lines += [""] * rng.integers(2) + [separator.join(cells[i] for i in order) + rng.choice(["", separator])]
        numbers.append(len(lines))
    annotations = survey.load(newline.join(lines))
    assert survey.points(annotations) == points and annotations.rows["row"].tolist() == numbers[1:]


def test_a_file_of_several_blocks(survey):
    rows = [f"{'d' * 200}{i // 7 % 999}.jpg,fish,{i},5" for i in range(30_000)]
    annotations = survey.load("\n".join(["image,label,x,y", *rows]))
    assert survey.points(annotations) == [(row.split(",")[0], "fish", i, 5) for i, row in enumerate(rows)]
    assert len(annotations.frames) == 999


def test_absent_columns_are_independent(survey):
    rows = survey.load(CLEAN).rows
    assert rows["outline"].tolist() == rows["extra"].tolist() == [None, None]
    rows.loc[0, "x1"] = 1
    rows.at[0, "outline"] = [[1, 2]]
    assert rows[["y1", "x2", "y2", "score", "extra"]].isna().all(axis=None)
