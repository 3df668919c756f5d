"""Decodes a pprof profile strictly. pprof's own reader is run by importers.py."""

import gzip
from collections import namedtuple

from readers.timeline import decode

Line = namedtuple("Line", "function object file line inlined")
Tally = namedtuple("Tally", "stack values labels")  # The stack is innermost first.


def read_pprof(path):
    profile = decode(gzip.decompress(path.read_bytes()))
    texts = [text.decode() for text in profile[6]]
    assert texts[0] == ""

    def by_id(field):
        items = {item[1][0]: item for item in map(decode, profile[field])}
        assert len(items) == len(profile[field]) and 0 not in items
        return items

    def lines_of(location):
        for position, line in enumerate(map(decode, location[4]), 1):
            function = functions[line[1][0]]
            yield Line(texts[function[2][0]], texts[mappings[location[2][0]][5][0]],
                       texts[function[4][0]], line[2][0], position < len(location[4]))

    mappings, locations, functions = by_id(3), by_id(4), by_id(5)
    types = [texts[decode(item)[1][0]] for item in profile[1]]
    return [Tally(tuple(line for number in sample[1] for line in lines_of(locations[number])),
                  dict(zip(types, sample[2], strict=True)),
                  {texts[label[1][0]]: texts[label[2][0]] for label in map(decode, sample[3])})
            for sample in map(decode, profile[2])]
