"""Edits of noise, and of the swings around the trend as a whole."""

import re
from dataclasses import replace

import numpy as np
from scipy import fft, ndimage

from .channel import Channel, number, scaled
from .edit import Edit
from .edit_cycles import named_cycles
from .edit_events import edit_spikes
from .parts import FLOOR
from .parts_trend import high_pass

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
    shortest = max(np.clip(channel.length / 30, 8, 48) * _SMOOTHING[edit.degree], 4)
    noise, share, report = channel.parts.noise(shortest), 0.5 if edit.degree == "s" else 1, []
    if noise.any() and not channel.kept("noise"):
        size = _sigma(channel, noise, region)
        channel.change -= noise * region * share
        channel.noise = channel.noise * (1 - region * share)
        report.append(
            f"{'Halved' if edit.degree == 's' else 'Smoothed out'} the noise (standard deviation {number(size)})"
        )
        report[0] += channel.where(region)
    if not channel.kept("season"):
        for period, signal in channel.cycles:
            # A cycle stays, but not as a zigzag: it loses its harmonics of fewer than five steps.
            jagged = high_pass(signal, min(4.8, period / 1.5), order=12) if period > 3 else 0 * signal
            if np.std(jagged) > 0.25 * np.std(signal):
                channel.change -= jagged * region * share
                report.append(f"Rounded off the cycle of {channel.timeline.describe_period(period)}")
    if not channel.kept("outlier") and not any(
        e.part in ("spike", "dip", "outlier") and e.action != "keep" for e in channel.edits
    ):
        outliers = edit_spikes(
            channel, replace(edit, part="outlier", action="less" if edit.degree == "s" else "remove", degree=None)
        )
        report += [outliers] * (not outliers.startswith("Found no"))
    return ". ".join(report) or "Found nothing to smooth"


def edit_swings(channel: Channel, edit: Edit) -> str:
    """Scale the movement around the trend: all of it, or its peaks or troughs alone."""
    region, sign = channel.region(edit), {"swing": 0, "peak": 1, "trough": -1}[edit.part]
    seasonal = edit.periods or re.search("season|cycl|wave|oscillat", edit.text, re.IGNORECASE)
    swings = np.zeros(channel.length)
    if not channel.kept("season") or any(kept.periods for kept in channel.kept("season")):
        swings += sum(signal for _, signal in named_cycles(channel, replace(edit, choice=None)))
    if not seasonal:
        swings += channel.parts.wander - (channel.parts.noise() if sign or channel.kept("noise") else 0)
    spikes = channel.spikes * (not seasonal and not channel.kept("outlier"))
    spikes = spikes.clip(-np.inf if not channel.kept("dip") else 0, np.inf if not channel.kept("spike") else 0)
    if sign:
        swings, spikes = sign * (sign * swings).clip(0), sign * (sign * spikes).clip(0)
        # Where spikes tower over everything else, they are the peaks that one sees.
        if edit.choice or np.abs(spikes[region]).max() > np.abs(swings[region]).max():
            return edit_spikes(channel, replace(edit, part="spike" if sign > 0 else "dip"))
    swings += spikes
    if (height := float(np.abs(swings[region]).max())) < FLOOR * channel.parts.scale:
        return f"Found no {edit.part}s around the trend"
    if sign and edit.amount and edit.amount.kind == "target":
        top = int(np.nanargmax(np.where(region & (swings != 0), sign * channel.current, -np.inf)))
        gain = max(1 + (edit.amount.value - channel.current[top]) / swings[top], 0)
    else:
        gain = channel.gain(edit, height)
    channel.scale(swings, gain, region)
    return scaled(f"the {edit.part}s around the trend", gain) + channel.where(region)
