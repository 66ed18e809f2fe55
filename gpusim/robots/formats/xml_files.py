"""From an MJCF or URDF file, however an editor saved it, to an MjSpec."""

import os
import re
import zlib
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat
from xml.sax.saxutils import quoteattr

import mujoco

from gpusim.errors import GpusimError
from gpusim.text_files import read_text

MAX_LINKS = 1000
_MAX_DEPTH = 400  # of XML elements; MuJoCo's parser gives up soon after
_IGNORED = re.compile(r"<!--.*?-->|<\?xml.*?\?>", re.DOTALL)
_BARE_AMPERSAND = re.compile(r"&(?!#?\w+;)")
_NAMED_FILE = re.compile(r"""(<(?:include|model)\s[^>]*?\bfile\s*=\s*)("[^"]*"|'[^']*')""")


def parse(path: Path) -> tuple[str, Element]:
    """As lenient as MuJoCo about comments, & and namespaces. Line numbers stay the file's."""
    text = _IGNORED.sub(lambda found: "\n" * found[0].count("\n"), read_text(path))
    text = _BARE_AMPERSAND.sub("&amp;", text)
    if not text.strip():
        raise GpusimError("the file is empty. Give an MJCF or URDF file.")
    if not text.lstrip().startswith("<"):
        raise GpusimError("the file is not XML. Give an MJCF or URDF file, or a robot YAML.")
    builder, parser = TreeBuilder(), expat.ParserCreate()
    opened: list[str] = []

    def start(tag: str, attributes: dict[str, str]) -> None:
        opened.append(f"<{tag}> of line {parser.CurrentLineNumber}")
        if len(opened) > _MAX_DEPTH:
            raise GpusimError(
                f"the {opened[-1]} is nested more than {_MAX_DEPTH} deep, which is the limit for"
                " links in a chain."
            )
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


def _refuse_xacro(root: Element, path: Path) -> None:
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


def require_few_links(count: int) -> None:
    if count > MAX_LINKS:
        raise GpusimError(
            f"it has {count:,} links, and the limit is {MAX_LINKS:,}. Merge the links that are"
            " fixed to each other, or leave out what isn't the robot."
        )


def mjcf_spec(path: Path, text: str, root: Element) -> mujoco.MjSpec:
    if root.tag != "mujoco":
        raise GpusimError(
            f"the top element is <{root.tag}>. Give an MJCF (<mujoco>) or URDF (<robot>) file."
        )
    files = _IncludedFiles()
    require_few_links(files.follow(root, [path.parent], (path.resolve(),)))
    text = _pointing_to_copies(text, root)
    # MuJoCo reads these clean copies in place of the files, and picks its parser by extension.
    name = str(path.with_suffix(".xml"))
    return mujoco.MjSpec.from_file(name, include=files.texts | {name: text.encode()})


def _pointing_to_copies(text: str, root: Element) -> str:
    """`text`, with the paths that `_IncludedFiles` has put in `root`."""
    paths = (e.attrib["file"] for e in root.iter() if e.tag in ("include", "model"))
    return _NAMED_FILE.sub(lambda found: found[1] + quoteattr(next(paths)), text)


class _IncludedFiles:
    """The files that a model includes or attaches."""

    def __init__(self) -> None:
        self.texts: dict[str, bytes] = {}
        self._links: dict[Path, int] = {}
        self._models: dict[str, int] = {}  # the links of each <model>, by name
        self._compilers: list[Element] = []

    def follow(self, root: Element, folders: list[Path], trail: tuple[Path, ...]) -> int:
        """Read the files that `root` names, and count its links with theirs."""
        self._compilers += root.iter("compiler")
        for model in root.iter("model"):
            self._models[model.get("name", "")] = self._read(model, folders, trail)

        def links(element: Element) -> int:
            if element.tag == "include":
                return self._read(element, folders, trail)
            if element.tag == "attach":
                return self._models.get(element.get("model", ""), self._models.get("", 1))
            copies = element.get("count", "") if element.tag == "replicate" else ""
            inside = sum(map(links, element)) * (int(copies) if copies.isdecimal() else 1)
            return inside + (element.tag in ("body", "link"))

        return links(root)

    def _read(self, element: Element, folders: list[Path], trail: tuple[Path, ...]) -> int:
        name = element.get("file", "").replace("\\", "/")
        path = next((folder / name for folder in folders if (folder / name).is_file()), None)
        if path is None:
            raise GpusimError(f"<{element.tag}> names {name!r}, which is not in {folders[0]}.")
        if path.resolve() in trail:
            raise GpusimError(f"<{element.tag}> leads back to {name}. Remove it.")
        if path.suffix.lower() in (".mjb", ".mjz", ".zip"):
            return 1
        # MuJoCo tells copies in memory apart by their names alone, whatever their folders.
        path = Path(os.path.abspath(path))
        copy = str(path.with_name(f"{zlib.crc32(bytes(path)):x}_{path.name}"))
        element.set("file", copy)
        if path in self._links:
            return self._links[path]
        trail = (*trail, path.resolve())
        try:
            text, root = parse(path)
            if element.tag == "include":
                self._links[path] = self.follow(root, [folders[0], path.parent], trail)
            else:
                own = _IncludedFiles()
                self._links[path] = own.follow(root, [path.parent], trail)
                self.texts |= own.texts
                text = own._with_absolute_folders(text, root, path.parent)
        except GpusimError as error:
            raise GpusimError(f"in {name}: {error}") from error
        self.texts[copy] = _pointing_to_copies(text, root).encode()
        return self._links[path]

    def _with_absolute_folders(self, text: str, root: Element, folder: Path) -> str:
        """An attached model's assets count from its own folder, which MjSpec doesn't show."""
        folders = {"meshdir": "", "texturedir": ""}
        for compiler in self._compilers:
            for key in folders:
                folders[key] = compiler.get(key, compiler.get("assetdir", folders[key]))
        attributes = " ".join(f"{k}={quoteattr(str(folder / v))}" for k, v in folders.items())
        addition = f"<compiler {attributes}/>"
        if root.tag != "mujoco":
            addition = "" if self._compilers else f"<mujoco>{addition}</mujoco>"
        head, end, tail = text.rpartition(f"</{root.tag}")
        return head + addition + end + tail if end else text
