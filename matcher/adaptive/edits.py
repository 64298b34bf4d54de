"""Edit distance inside kernels, where no library's can be called."""

import numpy as np

from matcher.compiled import Chars, Ints, inner

MOST_CHARACTERS = 64
PLACES = 1024  # the size of the scratch array, which starts and ends as zeros


@inner
def _place(char: int) -> int:
    return int(np.uint64((char ^ char >> 10) & (PLACES - 1)))


@inner
def edit_distance(chars: Chars, a: int, a_size: int, b: int, b_size: int, places: Ints) -> int:
    """Insertions, deletions, substitutions and swaps of neighbours, for 1 to MOST_CHARACTERS characters at `a`.

    One machine word holds a column of the distance table, as its steps up and down. Two characters of a large
    script count as equal once in PLACES times.
    """
    for i in range(a_size):
        places[_place(chars[np.uint64(a + i)])] |= 1 << i
    distance, last = a_size, a_size - 1
    up, down, diagonal, matched_before = -1, 0, 0, 0
    for i in range(b_size):
        matched = places[_place(chars[np.uint64(b + i)])]
        swapped = (~diagonal & matched) << 1 & matched_before
        carried = np.int64(np.uint64(matched & up) + np.uint64(up))
        diagonal = int(carried ^ up) | matched | down | swapped
        rises, falls = down | ~(diagonal | up), diagonal & up
        distance += (rises >> last & 1) - (falls >> last & 1)
        rises = rises << 1 | 1
        up, down, matched_before = falls << 1 | ~(diagonal | rises), rises & diagonal, matched
    for i in range(a_size):
        places[_place(chars[np.uint64(a + i)])] = 0
    return distance
