"""The course of a plan in one block: where each step may act, what it did, and what is said about that."""

from collections.abc import Sequence

import numpy as np

from ..core.arrays import is_surely_finite
from ..core.errors import Refusal
from ..core.masks import edges_of, mask_of
from ..core.words import counted
from .block import Block
from .channel import ends_at_zero
from .constraints import AllowNegative, Constraint, Finish, Keep, KeepWithin
from .events import EventTable, differs, marked_events, stretch_events
from .lengths import grid_steps
from .operation import Operation, Outcome, Step
from .places.base import Located, nowhere
from .words import sizes_at, where_words

_ROUNDING_ERROR = 1e-9


class Run:
    """Carries out steps on a block, and keeps the record from which `applied` and `events` are written."""

    def __init__(self, block: Block, strength: float, span: tuple[int, int] | None) -> None:
        self.block, block.strength = block, strength
        self.is_free = True  # and not a column to be left alone
        self._allowed = self._span = None if span is None else mask_of([span[0]], [span[1]], block.length)
        self._finish = Finish()
        self._may_go_negative = False
        self._lower, self._upper = -np.inf, np.inf
        self._before_floor: np.ndarray | None = None  # the values before the steps that must stop at zero
        self._sentences: list[tuple[Sequence[str] | str, EventTable | None]] = []
        self._events: list[EventTable] = []

    def prepare(self, step: Step) -> None:
        """Take note of what a step needs or forbids, before any is carried out."""
        block = self.block
        periods: tuple[float | str, ...] = ()
        if isinstance(step, Operation):
            periods = step.named_periods()
        elif isinstance(step, AllowNegative):
            self._may_go_negative = True
        elif isinstance(step, KeepWithin):
            self._lower = max(self._lower, -np.inf if step.lower is None else step.lower)
            self._upper = min(self._upper, np.inf if step.upper is None else step.upper)
        elif isinstance(step, Keep):
            place = step.where.locate(block) if step.where else None
            if place and place.mask.ndim == 1 and not place.mask.any():
                raise nowhere(block)
            if step.part:
                block.kept.append((step.part, place))
                periods = step.part.named_periods()
            elif place:
                self._allowed = _both(self._allowed, ~place.mask)
            else:
                self.is_free = False
        block.periods += tuple(grid_steps(period, block.timeline) for period in periods)
        block.forget_parts()

    def locate(self, step: Operation) -> tuple[Located | None, np.ndarray | None]:
        """Where a step applies, and the weight that its shape gives the change there."""
        block = self.block
        block.allowed = self._allowed
        for part, kept in block.kept:
            if kept and part.tag == step.touches and not (part.named_periods() or (part.spills and kept.points)):
                block.allowed = _both(block.allowed, ~kept.mask)
        place, weights = step.where.locate(block) if step.where else None, None
        if place and place.mask.ndim == 1 and not place.mask.any():
            raise nowhere(block)
        if step.shape:
            place = place or Located(np.ones(block.length, bool))
            rows = [place] if place.mask.ndim == 1 else map(place.row, range(block.count))
            courses = [step.shape.weights(*edges_of(row.mask), block) for row in rows]
            weights = courses[0] if place.mask.ndim == 1 else np.array(courses)
            place = Located(place.mask | (weights > 0))
        block.held = None
        if block.allowed is not None:
            if block.allowed is not self._span:
                block.held = _both(self._span, _both(place.mask if place else None, ~block.allowed))
            place = Located(_both(place.mask if place else None, block.allowed), place.points if place else ())
            if place.mask.ndim == 1 and not place.mask.any():
                raise Refusal("its place lies outside the span, or was to be left alone")
        return place, weights

    def carry_out(
        self, step: Operation, place: Located | None, weights: np.ndarray | None, outcome: Outcome | None = None
    ) -> None:
        """Apply a step in its place, as far as the strength and its shape's weights say. `outcome` may be known."""
        block = self.block
        if not step.stops_at_zero:
            self.hold_at_zero()
        elif self._before_floor is None:
            self._before_floor = block.values
        before, outcome = block.values, outcome or step.apply(block, place)
        if not isinstance(outcome, Outcome):
            raise TypeError(f"{type(step).__name__}.apply must return `Outcome(values, what_was_done)`.")
        after = np.asarray(outcome.values, float)
        if after.shape != before.shape:
            raise TypeError(
                f"{type(step).__name__}.apply returned shape {after.shape} for values of shape {before.shape}."
            )
        strength, is_past_zero = block.strength if step.blends else 1.0, None
        if strength != 1 or weights is not None:
            share = strength if weights is None else strength * weights
            blended = before + share * (after - before)
            if strength > 1 and step.keeps_sign and not self._may_go_negative:
                is_past_zero = (np.sign(blended) == -np.sign(before)) & (np.sign(blended) != np.sign(after))
                blended[is_past_zero] = 0
            after = np.where(
                (share == 1) | (np.isnan(blended) & (share > 0)), after, np.where(share > 0, blended, before)
            )
        reach = block.allowed if step.spills else place.mask if place else None
        after = after if reach is None else np.where(reach, after, before)
        _check_finite(after)
        if step.moves_values and self._events:
            self._move_events(step, place)
        self._finish = self._finish.after(outcome, before, reach, is_whole=strength == 1 and weights is None)
        if outcome.bounds or outcome.multiple:
            self._correct(after)
        block.values = after
        if not step.keeps_parts or weights is not None:
            block.forget_parts()
        self._record(step, outcome, place, before, strength)
        if is_past_zero is not None:
            self._say_held(is_past_zero if reach is None else is_past_zero & reach, "past")

    def _move_events(self, step: Operation, place: Located | None) -> None:
        """Take the step again on the positions themselves, with the same draws, to see where each value goes."""
        block = self.block
        block.start_step(block.step)
        block.values = own = block.per_row(None) * np.arange(1.0, block.length + 1)  # 0 is what an edge may be set to
        sources = np.where(place.mask if place else True, step.apply(block, place).values, own) - 1
        self._events = [events.moved(sources) for events in self._events]

    def _record(
        self, step: Operation, outcome: Outcome, place: Located | None, before: np.ndarray, strength: float
    ) -> None:
        block, events = self.block, None
        if outcome.marks is not None:
            events = marked_events(outcome.marks, before, block.values, strength)
        elif step.is_local:
            events = stretch_events(step.event, differs(before, block.values), before, block.values)
        elif place:
            events = stretch_events(step.event, block.per_row(place.mask), before, block.values)
        if events:
            self._events.append(events)
        is_partial = block.strength != 1 and (step.blends or step.reads_strength)
        tail = f", {step.shape.words()}" if step.shape else ""
        tail += f", at strength {block.strength:g}" * is_partial
        wheres: list[str] | str = ""
        if place and not step.spills:
            masks = place.mask if place.mask.ndim > 1 else [place.mask]
            wheres = [where_words(mask, block.timeline) if mask.any() else " at no point" for mask in masks]
        said = [outcome.said] if isinstance(outcome.said, str) else outcome.said
        count = max(len(said), len(wheres))
        pairs = zip(said * (count // len(said)), list(wheres or [""]) * (count // max(len(wheres), 1)), strict=True)
        texts = [text + where + tail for text, where in pairs]
        self._sentences.append((texts if count > 1 else texts[0], events if step.lists_events else None))

    def hold_at_zero(self) -> None:
        """Undo what the latest steps did to take counts and amounts below zero."""
        block, before, self._before_floor = self.block, self._before_floor, None
        if before is None or self._may_go_negative or not (is_below := block.values < 0).any():
            return
        for row in np.flatnonzero(is_below.any(1)):
            is_below[row] &= ends_at_zero(before[row])
        if is_below.any():
            self._correct(np.where(is_below, 0.0, block.values))
            self._say_held(is_below, "below")

    def _say_held(self, mask: np.ndarray, side: str) -> None:
        counts = mask.sum(1).tolist()
        self._sentences.append(
            ([f"Held {counted(n, 'value')} back from going {side} zero" * bool(n) for n in counts], None)
        )

    def enforce(self, step: Constraint) -> None:
        """Make a constraint hold."""
        if self.is_free:
            block, before = self.block, self.block.values
            block.allowed = self._allowed
            self._sentences.append((step.enforce(block, self._finish.within(self._lower, self._upper)), None))
            block.values, after = before, block.values
            if step.spreads and _is_undone(block.original, before, after):
                raise Refusal("that would undo the whole edit, since there are no other values to make up for it")
            self._correct(after)

    def _correct(self, values: np.ndarray) -> None:
        """Replace the values, and keep the events' sizes true to them."""
        for events in self._events:
            at = events.rows, events.peaks
            events.sizes[:] += values[at] - self.block.values[at]
        self.block.values = values
        self.block.forget_parts()

    def own_values(self) -> np.ndarray:
        """The result, in memory that is no one else's."""
        values = self.block.values
        is_shared = np.may_share_memory(values, self.block.original) or not values.flags.writeable
        return values.copy() if is_shared else values

    def finish(self, events: list[list[dict]]) -> list[str]:
        """Add each series' events to its list, and return what was done to each; nothing if no step touched them."""
        block = self.block
        for table in self._events:
            table.add_to(events, block.name or block.index)
        if not self._sentences:
            return []
        columns = []
        for said, listed in self._sentences:
            texts = [said] * block.count if isinstance(said, str) else list(said)
            if listed is not None:
                bounds = listed.rows.searchsorted(np.arange(block.count + 1)).tolist()
                for row in np.unique(listed.rows).tolist():
                    own = slice(bounds[row], bounds[row + 1])
                    texts[row] += " " + sizes_at(listed.sizes[own], listed.starts[own], block.timeline)
            columns.append(texts)
        changed = differs(block.original, block.values)
        counts = [np.count_nonzero(changed)] if block.count == 1 else np.count_nonzero(changed, 1).tolist()
        columns.append([f"Changed {count:,} of {block.length:,} values." for count in counts])
        return [". ".join(filter(None, texts)) for texts in zip(*columns, strict=True)]


def _both(first: np.ndarray | None, second: np.ndarray) -> np.ndarray:
    return second if first is None else first & second


def _is_undone(original: np.ndarray, edited: np.ndarray, corrected: np.ndarray) -> bool:
    """Whether a correction leaves nothing of the edit of some series."""
    was, left = (np.abs(np.nan_to_num(values - original)).max(1) for values in (edited, corrected))
    is_real = was > _ROUNDING_ERROR * np.abs(np.nan_to_num(original)).max(1)
    return bool((is_real & (left < _ROUNDING_ERROR * was)).any())


def _check_finite(values: np.ndarray) -> None:
    if not is_surely_finite(values) and np.isinf(values).any():
        raise Refusal("that gives values too large for floating point; ask for a smaller amount")
