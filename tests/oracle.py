"""The positional algorithm in plain Python with exact fractions, for holding the compiled one against."""

from fractions import Fraction


def _directed_word(short, long):
    if 2 * len(short) <= len(long) and short[0] != long[0]:
        return Fraction(0)
    unused, last, total, gap_cost = set(range(len(long))), None, Fraction(0), Fraction(1, 5)
    for char in short:
        places = sorted(place for place in unused if long[place] == char)
        ahead = [place for place in places if last is None or place > last]
        if ahead:
            total += 1
            if last is not None and ahead[0] > last + 1:
                total -= gap_cost * (ahead[0] - last - 1)
                gap_cost *= 2
        if places:
            last = (ahead or places)[0]
            unused.remove(last)
    return max(total / len(short), Fraction(0))


def _either_way(directed, a, b):
    return max(directed(x, y) for x, y in [(a, b), (b, a)] if len(x) <= len(y))


def word_score(a, b):
    return _either_way(_directed_word, a, b)


def field_score(a, b, word_threshold):
    def directed(few, many):
        if len(few) == 1 < len(many) and "".join(word[0] for word in many).startswith(few[0]):
            return Fraction(1)
        unused, last = list(range(len(many))), -1
        for word in few:
            for place in sorted(unused, key=lambda place: (place <= last, place)):
                if word_score(word, many[place]) >= Fraction(str(word_threshold)):
                    unused.remove(last := place)
                    break
        return Fraction(len(many) - len(unused), len(few))

    return _either_way(directed, a.split(), b.split())
