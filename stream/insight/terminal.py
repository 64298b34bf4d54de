"""Profiles, explanations, matches and rankings as tables. All that comes from records stays plain text."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from matcher.insight.ranking import CURRENT
from stream.display import cell

Answer = dict[str, Any]

PARTS = {
    "prior": "before any field is read",
    "whole_record": "the records as a whole",
    "rare_name_and_birth": "a rare name and birth date",
    "store_size": "chance, in a store of this size",
    "rivals": "other candidates, and calibration",
}
_MODELS_SHOWN, _MEASURES_SHOWN, _WORDS_SHOWN = 8, 6, 12
_BAR = 20  # characters
_PIPED_WIDTH = 160


def _print(*lines: str, style: str = "") -> None:
    for line in lines:
        _console().print(cell(line, None), style=style, soft_wrap=True)


def _console() -> Console:
    return Console() if Console().is_terminal else Console(width=_PIPED_WIDTH)


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, collapse_padding=True)
    for heading in headings:
        table.add_column(cell(heading), overflow="fold")
    for row in rows:
        table.add_row(*map(cell, row))
    _console().print(table)


def _figure(number: float | None, form: str) -> str:
    return "" if number is None else format(number, form)


def show_profile(profile: Answer) -> None:
    _print("{records:,} records in {entities:,} entities; {sampled:,} sampled; model {model}".format(**profile))
    fields = profile["fields"]
    _table(
        ("field", "kind", "unique", "nulls", "length", "placeholders", "measure", "weight"),
        (
            (
                name if field["compared_as"] == name else f"{name} (as {field['compared_as']})",
                field["kind"] or "",
                f"{field['uniqueness']:.0%}",
                f"{field['nulls']:.0%}",
                f"{field['mean_length']:.0f}, up to {field['longest']}",
                f"{field['placeholders']:.1%}: {', '.join(shown)}"
                if (shown := field["commonest_placeholders"])
                else "",
                field["measure"] or "not compared",
                f"{field['weight']:.2f}",
            )
            for name, field in fields.items()
        ),
    )
    if models := profile["models"]:
        steps = range(_MODELS_SHOWN)
        models = [models[at] for at in sorted({round(i * (len(models) - 1) / steps[-1]) for i in steps})]
        names = dict.fromkeys(name for model in reversed(models) for name in model["weights"])
        _print("Weights after so many records:")
        _table(
            ("field", *(f"{model['made_at']:,}" for model in models)),
            ((name, *(f"{model['weights'].get(name, 0):.2f}" for model in models)) for name in sorted(names)),
        )


def _named(record: Answer) -> str:
    return f"{record['record_id']} ({record['source']}, {record['entity_id']})"


def show_explanation(why: Answer) -> None:
    later, earlier = why["later"], why["earlier"]
    verdict = "are one entity" if why["same_entity"] else "are different entities"
    _print(f"{_named(later)} and {_named(earlier)} {verdict}. {why['summary']}", style="bold")
    if why["through"]:
        _print("Through: " + ", ".join(record["record_id"] for record in why["through"]))
    rows = [
        (
            name,
            "; ".join(field["later"]),
            "; ".join(field["earlier"]),
            _figure(field["similarity"], ".2f"),
            f"{field['contribution']:+.2f}",
        )
        for name, field in why["fields"].items()
    ]
    rows += [(f"({PARTS[name]})", "", "", "", f"{part:+.2f}") for name, part in why["other_contributions"].items()]
    rows.append((f"(total {why['scale'].replace('_', '-')})", "", "", "", f"{why['total']:+.2f}"))
    _table(("field", later["record_id"], earlier["record_id"], "similarity", "contribution"), rows)
    rule = f", by the rule {why['overruled']}" if why["overruled"] else ""
    _print(f"Model {why['model']} scores them {why['score']:.4f}{rule}. The threshold is {why['threshold']}.")
    for name, field in why["fields"].items():
        words = [word for word in field["words"] if word["match"] != "equal" or "other_field" in word]
        if words and field["similarity"] != 1:
            _print("", name, style="bold")
            _print(*(f"  {line}" for word in words[:_WORDS_SHOWN] for line in _word_lines(word)))
            if len(words) > _WORDS_SHOWN:
                _print(f"  and {len(words) - _WORDS_SHOWN:,} more words, which --json lists")


def _word_lines(word: Answer) -> Iterator[str]:
    how = f"{word['match']} {word['likeness']:.2f}" if word["match"] else "no match"
    where = f", in {word['other_field']}" if "other_field" in word else ""
    yield f"{word['later'] or '-'} / {word['earlier'] or '-'}: {how}{where}"
    if (search := word.get("positional")) and (steps := search["characters"]):
        found = {step["position"]: step["character"] for step in steps}
        notes = [f"{step['character']} missing" for step in steps if step["position"] is None]
        for penalty in ("gap", "disorder"):
            notes += [
                f"{penalty} at {s['character']} -{s[f'{penalty}_penalty']:g}" for s in steps if s[f"{penalty}_penalty"]
            ]
        yield f"    {search['within']}"
        aligned = "".join(found.get(at, "·") for at in range(len(search["within"])))
        yield f"    {aligned}  positional {search['score']:.2f}{': ' * bool(notes)}{', '.join(notes)}"


def show_matches(matches: list[Answer]) -> None:
    if not matches:
        _print("No stored record matches.")
    for match in matches:
        _print(f"{_named(match)}, score {match['score']:.4f}", style="bold")
        figures = {name: (f"{f['similarity']:.2f}", f"{f['contribution']:+.2f}") for name, f in match["fields"].items()}
        _table(
            ("field", "value", "similarity", "contribution"),
            ((name, "; ".join(values), *figures.get(name, ())) for name, values in match["values"].items()),
        )


def show_rankings(answer: Answer) -> None:
    pins = {pin["field"]: pin["measure"] for pin in answer["pins"]}
    for name, field in answer["fields"].items():
        _print(f"{name}: {field['true_pairs']:,} true pairs, {field['near_misses']:,} near misses", style="bold")
        _table(
            ("", "measure", "separation", "", "mean similarity", "of near misses", "µs a pair"),
            (
                (
                    str(place),
                    each["measure"],
                    f"{each['separation']:.3f}",
                    "█" * round(_BAR * (2 * each["separation"] - 1)),
                    f"{each['mean_similarity']:.3f}",
                    f"{each['mean_near_miss']:.3f}",
                    _figure(each["microseconds"], ",.1f"),
                )
                for place, each in enumerate(field["measures"], 1)
                if place <= _MEASURES_SHOWN or each["measure"] in (CURRENT, pins.get(name))
            ),
        )
    if answer["too_few_pairs"]:
        _print(f"Too few pairs to rank by: {', '.join(answer['too_few_pairs'])}", "")
    _print(*answer["settings"].rstrip().split("\n"))
