"""R's serialised objects, parsed by the rdata package. No R code in them is run."""

import bz2
import gzip
import lzma
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from rdata.parser import DEFAULT_ALTREP_MAP, CharFlags, RData, RObject, RObjectInfo, parse_data
from rdata.parser import RObjectType as Type
from rdata.parser._xdr import ParserXDR

from ...formula.language.syntax import number_text

_UNPACKERS: dict[bytes, Callable[[bytes], bytes]] = {
    b"\x1f\x8b": gzip.decompress,
    b"BZ": bz2.decompress,
    b"\xfd7": lzma.decompress,
    b"\x28\xb5": lambda data: pa.input_stream(pa.py_buffer(data), "zstd").read(),
}
_BYTECODE_PARTS = {
    Type[name].value
    for name in ("BCODE", "BCREPREF", "BCREPDEF", "LANG", "LIST", "ATTRLANG", "ATTRLIST")
}
_WEAK_REFERENCE, _RAW, _PACKAGE, _BASE_NAMESPACE, _UNBOUND = 23, 24, 248, 250, 252
_HAS_ATTRIBUTES = 1 << 9
_NAMED_PAIR = Type.LIST.value | 1 << 10
# What tells R's NA from any other NaN.
_NA_PAYLOAD = 1954


def parse(data: bytes) -> RData:
    data = _UNPACKERS.get(data[:2], bytes)(data)
    if not (start := re.match(rb"(RDX[23]\n)?X\n", data)):
        # rdata warns unless the extension suits the content. Only a workspace starts with RD.
        extension = ".rda" if data.startswith(b"RD") else ".rds"
        return parse_data(data, altrep_constructor_dict=_COMPACT_FORMS, extension=extension)
    body = memoryview(data)[start.end() :]
    parser = _ObjectParser(body, expand_altrep=True, altrep_constructor_dict=_COMPACT_FORMS)
    parsed = parser.parse_all()
    parser.check_complete()
    return parsed


def pairs(pairlist: RObject | None) -> Iterator[tuple[str, RObject]]:
    """The named members of a list of attributes, or of a workspace."""
    while pairlist is not None and pairlist.info.type is Type.LIST:
        if pairlist.tag is not None:
            symbol = pairlist.tag.referenced_object or pairlist.tag
            yield symbol.value.value.decode(errors="replace"), pairlist.value[0]
        pairlist = pairlist.value[1]


class _ObjectParser(ParserXDR):
    """Also gets past what fitted models hold and rdata does not know, such as raw bytes.

    rdata has no public parser to extend, so this is the one use of its private names.
    """

    def parse_int(self) -> int:
        return int.from_bytes(self._exactly(4), signed=True)

    def parse_R_object(
        self,
        reference_list: list[RObject] | None = None,
        bytecode_rep_list: list[RObject | None] | None = None,
        info_int: int | None = None,
    ) -> RObject:
        references = [] if reference_list is None else reference_list
        if info_int in _BYTECODE_PARTS:
            return super().parse_R_object(references, bytecode_rep_list, info_int)
        flags = self.parse_int()
        if flags == _NAMED_PAIR:
            return self._named_pairs(references)
        kind = flags & 0xFF
        if kind not in (_WEAK_REFERENCE, _RAW, _PACKAGE, _BASE_NAMESPACE, _UNBOUND):
            self.file.seek(-4, 1)
            return super().parse_R_object(references)
        skipped = RObject(_info(Type.NIL), None, None)
        if kind == _RAW:
            self._exactly(self.parse_int())
        elif kind == _PACKAGE:
            self.parse_int()
            self._parse_vector_value(references)
        if kind in (_WEAK_REFERENCE, _PACKAGE):
            references.append(skipped)
        if flags & _HAS_ATTRIBUTES:
            self.parse_R_object(references)
        return skipped

    def _named_pairs(self, references: list[RObject]) -> RObject:
        """In a loop: rdata recurses, and would give up on a workspace of a few hundred objects."""
        members, flags = [], _NAMED_PAIR
        while flags == _NAMED_PAIR:
            members.append((self.parse_R_object(references), self.parse_R_object(references)))
            flags = self.parse_int()
        self.file.seek(-4, 1)
        rest = self.parse_R_object(references)
        for name, member in reversed(members):
            rest = RObject(_info(Type.LIST), (member, rest), None, name)
        return rest

    def _exactly(self, count: int) -> bytes:
        data = self.file.read(count)
        if len(data) != count:
            raise EOFError("it ends too early")
        return data


def _info(kind: Type, flags: int = 0) -> RObjectInfo:
    return RObjectInfo(kind, object=False, attributes=False, tag=False, gp=flags, reference=0)


def _numbers_as_text(state: RObject) -> tuple[RObjectInfo, Any]:
    """R saves as.character() of numbers as the numbers, and leaves the writing to the reader."""
    numbers = state.value[0].value
    if numbers.dtype.kind == "i":
        texts = [None if each is None else str(each) for each in numbers.tolist()]
    else:
        gaps = np.isnan(numbers) & (numbers.view(np.uint64) & 0xFFFFFFFF == _NA_PAYLOAD)
        masked = np.ma.array(numbers, mask=gaps).tolist()
        texts = [None if each is None else number_text(each) for each in masked]
    info = _info(Type.CHAR, CharFlags.ASCII)
    return _info(Type.STR), [RObject(info, text and text.encode(), None) for text in texts]


def _sequence(state: RObject) -> tuple[RObjectInfo, Any]:
    """rdata's own drops the end of a falling sequence, such as 5:1."""
    count, first, step = map(int, state.value)
    return _info(Type.INT), first + step * np.arange(count, dtype=np.int32)


_COMPACT_FORMS = {
    **DEFAULT_ALTREP_MAP,
    b"deferred_string": _numbers_as_text,
    b"compact_intseq": _sequence,
    b"wrap_list": DEFAULT_ALTREP_MAP[b"wrap_real"],
}
