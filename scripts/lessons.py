"""A labelled stream in a store, and the examples that it gives each network of the prior."""

from collections.abc import Hashable, Sequence

import numpy as np

from matcher.adaptive.experience import with_lessons
from matcher.adaptive.features import Features
from matcher.adaptive.lens import View
from matcher.adaptive.network import Network, Prior
from matcher.adaptive.rivals import rival_figures
from matcher.adaptive.scorer import AdaptiveScorer, as_log_odds, facts
from matcher.adaptive.weighting import AdaptiveWeighting, experience_of, hold_trial
from matcher.batch import Batch
from matcher.compiled import Floats, Ints, Singles
from matcher.engine import Engine
from matcher.memory_store import MemoryStore
from matcher.paper.weighting import PaperWeighting
from matcher.ragged import distinct
from matcher.rules import Rules
from matcher.settings import Settings
from matcher.stock import Stock
from scripts.fitting import Examples

_SETTINGS = Settings()
_MOST_RECORDS = 6_000  # the latest of a stream, whose pairs are looked at


class Lesson:
    """Call `study`, then ask for the novice's, the expert's and the referee's examples in that order."""

    def __init__(self, records: Sequence[dict[str, str]], labels: Sequence[Hashable], most_pairs: int) -> None:
        self._store, self._most_pairs = MemoryStore(), most_pairs
        self._labels = np.unique(np.array(labels), return_inverse=True)[1]
        indexer, batch = PaperWeighting(_SETTINGS), Batch(_SETTINGS, "records")
        indexer.threshold = indexer.possible_from = 2  # each record starts as an entity of its own
        batch.add(enumerate(records))
        list(Engine(self._store, _SETTINGS, indexer).process(batch, lambda *_: None))
        stock = self._stock()
        numbers = stock.latest(_MOST_RECORDS)
        candidates = stock.candidates(numbers)
        ends = numbers[candidates.owners], candidates.values
        codes = np.unique(np.maximum(*ends) * len(records) + np.minimum(*ends))
        self._left, self._right = np.divmod(codes, len(records))
        self._scores = np.zeros(len(codes))
        self._whole = len(numbers) == len(records)

    def _stock(self) -> Stock:
        names = self._store.read_names(0)
        return Stock(self._store, self._store.read_state(), names, Rules(_SETTINGS, names))

    def settle(self, prior: Prior) -> None:
        """Group the records as this prior would, since the census counts by entity."""
        if len(self._labels) <= 10 * _MOST_RECORDS:
            Engine(self._store, _SETTINGS, AdaptiveWeighting(_SETTINGS, prior)).rescore(lambda *_: None)

    def study(self, rng: np.random.Generator) -> None:
        stock, self._rng = self._stock(), rng
        self._trial = hold_trial(stock, _SETTINGS)
        numbers, places = distinct(np.concatenate([self._left, self._right]))
        self._bodies, self._places = self._trial.lens.aligned(stock.read(numbers).bodies), places.reshape(2, -1)
        prints = np.array(View(self._trial.lens, self._bodies, *self._places).fingerprints)
        self._open = (prints[0] != prints[1]) & prints.all(axis=0)  # the rest are decided by rule
        self._same = self._labels[self._left] == self._labels[self._right]
        doubt = np.sqrt(np.abs(self._same - self._scores))  # pairs that the last prior got right teach little
        self._chosen, self._weights = self._choose((doubt + np.where(self._same, 0.15, 0.05)) * self._open)
        self._features = View(self._trial.lens, self._bodies, *self._places[:, self._chosen]).features()

    def _choose(self, interest: Floats) -> tuple[Ints, Floats]:
        """Some pairs, with weights that nearly undo the preference for those of interest."""
        chances = interest * self._most_pairs / max(interest.sum(), 1e-9)
        chosen = (self._rng.random(len(chances)) < chances).nonzero()[0]
        weights = np.minimum(chances[chosen], 1) ** -0.9
        # A stream counts for more the more duplicates it has, but far from in proportion.
        total = (3 + min(np.count_nonzero(self._same & self._open), 5_000)) ** 0.4
        spread = np.count_nonzero(self._same & self._open) + 0.15 * np.count_nonzero(self._open) + 10
        return chosen, weights * total / spread

    def _examples(self, features: Features, rows: Singles, fields: Singles, stream: Singles) -> Examples:
        slots, streams = self._trial.lens.slots[features.fields], np.tile(stream, (len(features.pairs), 1))
        labels = self._same[self._chosen].astype(np.float64)
        return Examples(rows, slots, np.diff(features.starts), fields, features.pairs, streams, labels, self._weights)

    def for_novice(self) -> Examples:
        lens = self._trial.lens
        return self._examples(self._features, self._features.rows, lens.field_facts, lens.stream_facts)

    def for_expert(self, novice: Network) -> Examples:
        lens, features = self._trial.lens, self._features
        self._experience = experience_of(self._trial, novice)
        stream, fields = facts(lens, self._experience)
        return self._examples(
            features, with_lessons(features, lens.slots[features.fields], self._experience), fields, stream
        )

    def for_referee(self, prior: Prior) -> Examples:
        """Each pair as a revisit sees it or, for some of the later records, as it is seen on arrival."""
        scorer = AdaptiveScorer(prior, self._trial.lens, self._experience)
        self._scores = scores = scorer.compare(self._bodies, *self._places).scores
        on_arrival, revisited = (
            rival_figures(self._left, self._right, as_log_odds(scores), both) for both in (False, True)
        )
        late = self._left >= len(self._labels) - min(0.4 * len(self._labels), _MOST_RECORDS)
        arriving = late & (self._rng.random(len(late)) < (0.5 if self._whole else 1))
        chosen, weights = self._choose(
            (np.sqrt(np.abs(self._same - scores)) + 0.05) * (scores > 0) * self._open * (late | self._whole)
        )
        figures = np.where(arriving[:, None], on_arrival, revisited)[chosen]
        streams = np.tile(facts(self._trial.lens, self._experience)[0], (len(chosen), 1))
        no_rows, none = np.empty((0, 0), np.float32), np.empty(0, np.int64)
        return Examples(
            no_rows,
            none,
            np.zeros_like(chosen),
            no_rows,
            figures,
            streams,
            self._same[chosen].astype(np.float64),
            weights,
        )
