"""Loading a model from a file, in the format that its extension names."""

from sampinf.errors import FormatError
from sampinf.formats import bif, uai
from sampinf.formats.files import PathLike, extension, file_name, read_text
from sampinf.model.network import Model


def load(path: PathLike, *, table_order: str | None = None) -> Model:
    """The network in a BIF or UAI file, which may be gzipped."""
    file = file_name(path)
    if extension(file) == ".bif":
        return bif.read(file, read_text(file))
    if extension(file) == ".uai":
        return uai.read(file, read_text(file), table_order)
    raise FormatError(file, None, "the extension must be .bif or .uai")
