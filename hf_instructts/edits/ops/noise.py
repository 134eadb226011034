"""Edits of noise: adding, scaling and smoothing."""

from dataclasses import replace

import numpy as np
from scipy import fft, ndimage

from ...decomposition.trend import high_pass
from ..channel import Channel, number, scaled
from ..edit import EVENTS, Edit
from .events import edit_spikes

_HIGH_VARIABILITY = 0.06  # noise above this share of the standard deviation is high variability
_SMOOTHING = {"s": 0.5, None: 1.0, "l": 3.0}


def edit_noise(channel: Channel, edit: Edit) -> str:
    """Add noise, scale what is there, or smooth."""
    region = channel.region(edit)
    if edit.action == "add":
        return _add(channel, edit, region)
    if edit.width:
        return _moving_average(channel, edit, edit.width, region)
    if edit.action == "smooth" and not edit.amount:
        return _smooth(channel, edit, region)
    size = _sigma(channel, channel.noise, region)
    is_high = size > _HIGH_VARIABILITY * channel.unit
    if edit.action == "have" and is_high and not edit.amount:
        return "The variability is already high"
    if edit.action == "low" and not is_high and not edit.amount:
        return "The variability is already low"
    relative = edit.amount and edit.amount.kind in ("times", "share", "decibels")
    if edit.action == "have" or (edit.action == "more" and not relative and size < 0.01 * channel.unit):
        return _add(channel, edit, region)
    if not size:
        return "Found no noise"
    gain = 0.1 if edit.action == "low" and not edit.amount else channel.gain(edit, size)
    if edit.amount and relative and "variance" in edit.text.lower():
        gain = abs(gain) ** 0.5
    channel.scale(channel.noise, gain, region)
    return scaled(f"the noise (standard deviation {number(size)})", gain) + channel.where(region)


def _sigma(channel: Channel, signal: np.ndarray, region: np.ndarray) -> float:
    inside = signal[region & channel.observed] / channel.unit
    return float(np.sqrt(np.mean(inside**2))) * channel.unit if len(inside) else 0.0


def _add(channel: Channel, edit: Edit, region: np.ndarray) -> str:
    shapes, noise = edit.shapes or (), channel.own_rng.standard_normal(channel.length)
    if "red" in shapes:
        # The spectrum of an AR(1) process with coefficient 0.9.
        response = np.abs(1 - 0.9 * np.exp(-2j * np.pi * fft.rfftfreq(channel.length)))
        noise = fft.irfft(fft.rfft(noise) / response, channel.length)
    if len(inside := noise[region & channel.observed]) > 2:
        noise = (noise - inside.mean()) / inside.std()
    jitter = np.diff(channel.values[channel.observed]) / channel.unit
    usual = channel.unit * max(0.3, 0.8 * float(np.median(np.abs(jitter))) if len(jitter) else 0)
    size = channel.size(edit, usual)
    noise *= size * region * (channel.relative_level() if "prop" in shapes else 1)
    channel.change += noise
    if channel.is_revisited("noise"):
        channel.noise += noise
    kind = "autocorrelated noise" if "red" in shapes else "noise"
    kind += " that grows with the level" if "prop" in shapes else ""
    return f"Added {kind} (standard deviation {number(size)}){channel.where(region)}"


def _moving_average(channel: Channel, edit: Edit, window: float, region: np.ndarray) -> str:
    """Average everything but the parts that were to be kept."""
    spared = np.zeros(channel.length)
    if not 2 <= (width := round(window)) <= channel.length:
        raise edit.refusal(f"a window needs 2 to {channel.length} points, and that is {number(window)}")
    for part, sign in (("spike", 1), ("dip", -1)):
        if channel.kept(part, "outlier"):
            spared += sign * (sign * channel.spikes).clip(0)
    if channel.kept("season"):
        spared += sum(signal for _, signal in channel.cycles)
    for event in channel.shifts if channel.kept("shift") else ():
        spared[event.start :] += event.size
    values = channel.current - spared
    values = np.nan_to_num(values - values[channel.observed][0])
    sums, counts = (ndimage.uniform_filter1d(x, width, mode="constant") for x in (values, 1.0 * channel.observed))
    channel.change += np.where(region & channel.observed, sums / np.maximum(counts, 1e-12) - values, 0)
    return f"Took a centred moving average of {width} points{channel.where(region)}"


def _smooth(channel: Channel, edit: Edit, region: np.ndarray) -> str:
    """Take out noise, quick irregular movement and outliers."""
    is_light, reports = edit.degree == "s", []
    share = region * (0.5 if is_light else 1.0)
    if channel.parts.is_noisy and not channel.kept("noise"):
        quick = high_pass(channel.wander, np.clip(channel.length / 30, 8, 48) * _SMOOTHING[edit.degree])
        size = _sigma(channel, channel.noise + quick, region)
        channel.scale(channel.noise, 0, share)
        channel.take(channel.wander, quick * share)
        reports.append(f"{'Halved' if is_light else 'Smoothed out'} the noise (standard deviation {number(size)})")
    for period, signal in channel.cycles if not channel.kept("season") else ():
        # A cycle stays, but not as a zigzag: it loses its harmonics of fewer than five steps.
        jagged = high_pass(signal, min(4.8, period / 1.5), order=12)
        if period > 3 and np.std(jagged) > 0.25 * np.std(signal):
            channel.take(signal, jagged * share)
            reports.append(f"Rounded off the cycle of {channel.timeline.describe_period(period)}")
    reports = [report + channel.where(region) for report in reports]
    has_own_clause = any(other.part in EVENTS and other.action != "keep" for other in channel.edits)
    if channel.spikes[region].any() and not channel.kept("outlier") and not has_own_clause:
        outliers = replace(edit, part="outlier", action="less" if is_light else "remove", degree=None)
        reports.append(edit_spikes(channel, outliers))
    return ". ".join(reports) or "Found nothing to smooth"
