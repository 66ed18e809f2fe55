"""From an MJCF or URDF file, however an editor saved it, to an MjSpec."""

import re
from pathlib import Path
from xml.etree import ElementTree
from xml.parsers import expat

import mujoco

from gpusim.errors import GpusimError
from gpusim.robots.formats.urdf import urdf_spec
from gpusim.text_files import read_text

_IGNORED = re.compile(r"<!--.*?-->|<\?xml.*?\?>", re.DOTALL)


def read_model(path: Path, changes: list[str]) -> tuple[mujoco.MjSpec, bool]:
    """The spec, and whether the file is a URDF. The content decides that, not the extension."""
    text, root = _parse(path)
    if root.tag == "robot":
        return urdf_spec(root, changes), True
    if root.tag != "mujoco":
        raise GpusimError(
            f"the top element is <{root.tag}>. Give an MJCF (<mujoco>) or URDF (<robot>) file."
        )
    # MuJoCo reads these clean copies in place of the files, and picks its parser by extension.
    name = str(path.with_suffix(".xml"))
    texts = {name: text.encode()}
    _gather_includes(root, [path.parent], texts)
    return mujoco.MjSpec.from_file(name, include=texts), False


def _gather_includes(
    root: ElementTree.Element, folders: list[Path], texts: dict[str, bytes]
) -> None:
    for element in root.iter("include"):
        name = element.get("file", "").replace("\\", "/")
        path = next((folder / name for folder in folders if (folder / name).is_file()), None)
        if path is None:
            raise GpusimError(f"<include> names {name!r}, which is not in {folders[0]}.")
        if str(path) not in texts:
            try:
                text, included = _parse(path)
            except GpusimError as error:
                raise GpusimError(f"in the included {name}: {error}") from error
            texts[str(path)] = text.encode()
            _gather_includes(included, [folders[0], path.parent], texts)


def _parse(path: Path) -> tuple[str, ElementTree.Element]:
    """As lenient as MuJoCo about comments and namespaces. Line numbers stay the file's."""
    text = _IGNORED.sub(lambda found: "\n" * found[0].count("\n"), read_text(path))
    if not text.strip():
        raise GpusimError("the file is empty. Give an MJCF or URDF file.")
    if not text.lstrip().startswith("<"):
        raise GpusimError("the file is not XML. Give an MJCF or URDF file, or a robot YAML.")
    builder, parser = ElementTree.TreeBuilder(), expat.ParserCreate()
    opened: list[str] = []

    def start(tag: str, attributes: dict[str, str]) -> None:
        opened.append(f"<{tag}> of line {parser.CurrentLineNumber}")
        builder.start(tag, attributes)

    def end(tag: str) -> None:
        opened.pop()
        builder.end(tag)

    parser.StartElementHandler, parser.EndElementHandler = start, end
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        inside = f", inside the {opened[-1]}" if opened else ""
        raise GpusimError(
            f"malformed XML at line {error.lineno}{inside}: {expat.ErrorString(error.code)}."
            " Check the tags and quotes there."
        ) from error
    root = builder.close()
    _refuse_xacro(root, path)
    return text, root


def _refuse_xacro(root: ElementTree.Element, path: Path) -> None:
    found = [f"<{element.tag}>" for element in root.iter() if element.tag.startswith("xacro:")]
    found += [
        f'<{element.tag} {key}="{value}">'
        for part in (*root.findall("link"), *root.findall("joint"))
        for element in part.iter()
        for key, value in element.attrib.items()
        if re.search(r"\$\{|\$\((?!find )", value)
    ]
    if found:
        raise GpusimError(
            f"{found[0]} is unexpanded xacro. Run `xacro {path.name} > expanded.urdf`"
            " (pip install xacro), and use that file."
        )
