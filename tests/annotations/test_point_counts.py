"""CoralNet, CPCe and TransectMeasure."""

import pytest

from mmhandfish.annotations import load_annotations
from mmhandfish.utils.errors import InputError


@pytest.mark.parametrize("label", ["Label", "Label code", "Label ID"])
def test_coralnet(survey, label):
    rows = ["a.jpg,10,20,CCA,kim", "a.jpg,10,20,CCA,kim", "a.jpg,5,5,Sand,robot"]
    annotations = survey.load("\n".join([f"Name,Row,Column,{label},Annotator", *rows]))
    assert (annotations.format, annotations.exhaustive) == ("coralnet", False)
    assert survey.points(annotations) == [("a.jpg", "CCA", 20, 10)] * 2
    assert survey.reasons(annotations) == {4: "an unconfirmed label from CoralNet's robot"}


@pytest.mark.parametrize("header", ["Image row\tImage col", "Image.row\tImage.col"])
def test_transectmeasure(survey, header):
    annotations = survey.load(
        f"Dot Point Measurements\n\nFilename\t{header}\tSpare\tSpare\tOpCode\tBroad\tMorphology\tType\t\tRadius %\n"
        "a.jpg\t  10\t20\t\t\tOP1\tMacroalgae\tErect\tBrown\t\t5\na.jpg\t30\t40\t\t\tOP1\tSponges\t\t\t\t5\n"
    )
    assert (annotations.format, annotations.exhaustive) == ("transectmeasure", False)
    assert survey.points(annotations) == [("a.jpg", "Macroalgae > Erect > Brown", 20, 10), ("a.jpg", "Sponges", 40, 30)]
    assert annotations.select(["algae=macroalgae"]).rows["label"].tolist() == ["algae"]


def cpc(width, height, image=r"C:\Relevés, 2012\IMG_1.JPG"):
    lines = [f'"C:\\codes.txt","{image}",{width},{height},100,75', *["0,0"] * 4, " 2 ", "1200,600", "60,120"]
    return "\r\n".join([*lines, '"1","CCA","Notes",""', '"2","","Notes",""', '" "']).encode("cp1252")


@pytest.mark.parametrize(("stated", "x", "y"), [((48000, 36000), 100, 50), ((60000, 45000), 80, 40)])
def test_cpce_scale_comes_from_the_image(survey, stated, x, y):
    survey.add("IMG_1.jpg", size=(4000, 3000))
    annotations = survey.load(cpc(*stated), "a.cpc")
    assert survey.points(annotations) == [("IMG_1.jpg", "CCA", x, y)]
    assert survey.reasons(annotations) == {2: "no label"} and not annotations.exhaustive


def test_cpce_folder_beside_its_images(survey):
    survey.add("d1/IMG_1.jpg", "d2/IMG_1.jpg", "d2/renamed.jpg")
    survey.write(cpc(3000, 1500), "images/d1/IMG_1.cpc")
    survey.write(cpc(2400, 1200), "images/d2/IMG_1.CPC")
    survey.write(cpc(2400, 1200, r"C:\old.jpg"), "images/d2/renamed.cpc")
    assert survey.points(load_annotations(survey.images)) == [
        ("d1/IMG_1.jpg", "CCA", 80, 40),
        ("d2/IMG_1.jpg", "CCA", 100, 50),
        ("d2/renamed.jpg", "CCA", 100, 50),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (cpc(1500, 3000), "IMG_1.jpg is 200×100 px, but was annotated as 1500×3000"),
        (cpc(3000, 1500)[:100], "ends before"),
        (cpc(3000, 1500).replace(b"60,120", b"x"), "line 8"),
    ],
)
def test_cpce_faults(survey, content, message):
    survey.add("IMG_1.jpg")
    with pytest.raises(InputError, match=message):
        survey.load(content, "a.cpc")


def test_toolbox_guesses_are_skipped(survey):
    annotations = survey.load("Name,Row,Column,Label,Verified\na,1,2,f,True\na,3,4,f,False\na,5,6,f,\n")
    assert survey.points(annotations) == [("a", "f", 2, 1), ("a", "f", 6, 5)] and list(survey.reasons(annotations)) == [
        3
    ]
