import pytest

from mmhandfish.utils.errors import InputError

TABLE = """image,x,y,label,lineage
a,5,5,Echinus,Biota > Urchins > Echinus
b,5,5,Diadema,Biota > Urchins > Diadema
c,5,5,Brown,Biota > Kelp > Brown
d,5,5,Brown,Biota > Turf > Brown
e,5,5,"Sand, coarse",
"""


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ([], {"a": "Echinus", "b": "Diadema", "c": "Brown", "d": "Brown", "e": "Sand, coarse"}),
        (["echinus"], {"a": "Echinus"}),
        (["Urchins"], {"a": "Echinus", "b": "Diadema"}),
        (["urchin = Echinus, Diadema"], {"a": "urchin", "b": "urchin"}),
        (["kelp=Kelp > Brown"], {"c": "kelp"}),
        (["other=Biota", "rare=Diadema"], {"a": "other", "b": "rare", "c": "other", "d": "other"}),
        (["x=Sand, coarse,Echinus"], {"a": "x", "e": "x"}),
    ],
)
def test_rules(survey, rules, expected):
    annotations = survey.load(TABLE, labels=rules)
    assert dict(annotations.rows[["image", "label"]].to_numpy()) == expected
    assert sorted(annotations.classes) == sorted(set(expected.values()))
    assert annotations.frames.index.tolist() == list("abcde")


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        (["Urchin"], "no label or parent named 'Urchin'. The labels are: Brown, Diadema, Echinus, Sand, coarse"),
        (["a=Echinus", "b=Echinus"], "make 'Echinus' both 'a' and 'b'"),
    ],
)
def test_bad_rules(survey, rules, message):
    with pytest.raises(InputError, match=message):
        survey.load(TABLE, labels=rules)
