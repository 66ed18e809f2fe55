"""From a YAML file's bytes to a typed config."""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal

import pydantic
import pytest

from gpusim.compose.configs import Configs
from gpusim.config import Count, Positive, PositiveRange, Spec, build, merged
from gpusim.errors import GpusimError
from gpusim.text_files import read_yaml


class Wheel(Spec):
    unit: ClassVar[str] = "m"
    radius: Positive
    note: str | None = None
    kind: Literal["wheel"] = "wheel"


class Leg(Spec):
    kind: Literal["leg", "arm"]
    links: list[Count]
    friction: PositiveRange | dict[str, Any] | None = None


Part = Annotated[Wheel | Leg, pydantic.Field(discriminator="kind")]


@pytest.fixture
def read(tmp_path):
    def save_and_read(text, encoding="utf-8"):
        (tmp_path / "a.yaml").write_bytes(text.encode(encoding))
        return read_yaml(tmp_path / "a.yaml")

    return save_and_read


def test_values_become_their_types():
    assert build(Wheel, {"radius": "5e-2"}) == Wheel(radius=0.05, note=None)
    leg = build(Part, {"kind": "arm", "links": "1e1", "friction": [1, 2]})
    assert leg == Leg(kind="arm", links=[10], friction=(1, 2)) and type(leg.links[0]) is int
    assert build(Leg, {"kind": "leg", "links": [], "friction": {"a": 1}}).friction == {"a": 1}
    assert build(Sequence[float], [1, 2]) == [1, 2] and build(tuple[int, ...], 3) == (3,)


@pytest.mark.parametrize(
    ("kind", "value", "message"),
    [
        (Wheel, {}, "x.radius must be set."),
        (Part, {"kind": "lge"}, "unknown x.kind 'lge'. Did you mean leg?"),
        (Part, 3, "x must hold `key: value` lines, not 3."),
        (Wheel, {"radius": 1, "unit": "m"}, "unknown key 'x.unit'."),
        (Wheel, {"radius": True}, "x.radius must be a finite number, not True."),
        (Wheel, {"radius": 1, "note": False}, "x.note must be text, not False. Put quotes"),
        (Leg, {"kind": "leg", "links": [1, 2.5]}, "x.links must be a whole number, not 2.5."),
        (Leg, {"kind": "leg", "links": 1, "friction": [2, 1]}, "x.friction is reversed"),
        (Leg, {"kind": "leg", "links": 1, "friction": 1}, "x.friction must be a list"),
        (Positive | dict[str, Positive], {"a": 0}, "x.a must be above 0, not 0."),
        (Annotated[float, pydantic.Field(le=1)], 2, "x must be at most 1, not 2."),
        (PositiveRange, [1, 2, 3], "x must be a list of 2 values"),
        (PositiveRange, [1], "x has too few values"),
        (Leg, {"kind": "lge", "links": 1}, "unknown x.kind 'lge'. Did you mean leg?"),
        (float, True, "x must be a finite number, not True."),
        (float, "nan", "x must be a finite number"),
    ],
)
def test_a_message_names_the_key(kind, value, message):
    with pytest.raises(GpusimError) as caught:
        build(kind, value, "x")
    assert str(caught.value).startswith(message)


def test_merging_keeps_the_order_and_its_inputs():
    base = {"a": {"x": 1, "y": [1, 2]}, "b": 1}
    result = merged(base, {"b": None, "a": {"y": [3]}}, {"a": {"x": 2}})
    assert repr(result) == repr({"a": {"x": 2, "y": [3]}, "b": None}) and base["a"]["x"] == 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_blanks_separate_values_and_stay_inside_them(read, encoding, newline):
    text = "a:\t[1,\xa02]\t# é\n\t\n\t# note\nb:\n\xa0\xa0c: é\xa0€\t\n\xa0\xa0d: 'x:\ty'\n"
    assert read(text.replace("\n", newline), encoding) == {
        "a": [1, 2],
        "b": {"c": "é\xa0€", "d": "x:\ty"},
    }


def test_aliases_in_everyday_use(read):
    text = "a: &a {x: 1}\nb: &b {<<: *a, y: 2}\nc: {<<: *b, x: 3}\n"
    assert read(text)["c"] == {"x": 3, "y": 2}


def doubling(key):
    lines = [f"k{i}: &k{i} " + key.replace("@", f"*k{i - 1}") for i in range(1, 30)]
    return "\n".join(["k0: &k0 {x: 1}", *lines])


HAZARDS = {
    "nested aliases": (doubling("[@, @, @]"), "nested aliases repeat"),
    "nested merges": (doubling("{<<: [@, @]}"), "nested aliases repeat"),
    "depth by aliases": (doubling("[[[[@]]]]"), "nested more than 40 deep"),
    "self-reference": ("a: &a {b: [*a]}", r"\*a refers to itself"),
    "self-merge": ("&a {<<: *a}", r"\*a refers to itself"),
    "brackets": ("a: " + "[" * 100_000, "nested more than 40 deep"),
    "indents": ("".join(f"{' ' * i}a:\n" for i in range(999)), "nested more than 40 deep"),
    "a tab after a value": ("a: 1\n\tb: 2\n", "line 2: YAML doesn't allow a tab"),
}


@pytest.mark.parametrize("name", HAZARDS)
def test_yaml_that_would_hang_is_refused(tmp_path, name):
    text, message = HAZARDS[name]
    (tmp_path / "task").mkdir()
    (tmp_path / "task/top.yaml").write_text("defaults: [inner]\n")
    (tmp_path / "task/inner.yaml").write_text(text)
    for task in ("inner", "top"):
        with pytest.raises(GpusimError, match=f"inner.yaml.*{message}"):
            Configs(tmp_path).task(task)


def test_defaults_that_lead_back_are_refused(tmp_path):
    (tmp_path / "task").mkdir()
    for name, other in ("ab", "ba"):
        (tmp_path / f"task/{name}.yaml").write_text(f"defaults: [{other}, _self_]\n")
    with pytest.raises(GpusimError, match="leads back to itself"):
        Configs(tmp_path).task("a")


def test_a_bare_key_that_removes_a_term_gets_a_notice(tmp_path, caplog):
    (tmp_path / "mine.yaml").write_text(
        "defaults: [go1_flat]\ntimestep:\nterminations:\n  low:\n  tilted: null\n"
        "observations:\n  policy:\n    gravity:\n"
    )
    assert Configs().task(str(tmp_path / "mine.yaml")).terminations["low"] is None
    low, gravity = caplog.messages
    assert "line 4" in low and "`low: {}`" in low and "observations.policy.gravity" in gravity
