"""Edits of the movement around the trend as a whole, whichever parts it is made of."""

import re
from dataclasses import replace

import numpy as np

from ...decomposition.parts import FLOOR
from ..channel import Channel, scaled
from ..edit import Edit
from .cycles import named_cycles
from .events import edit_spikes


def edit_swings(channel: Channel, edit: Edit) -> str:
    """Scale the movement around the trend: all of it, or its peaks or troughs alone."""
    region, sign = channel.region(edit), {"swing": 0, "peak": 1, "trough": -1}[edit.part]
    seasonal = edit.periods or re.search("season|cycl|wave|oscillat", edit.text, re.IGNORECASE)
    swings = np.zeros(channel.length)
    if not channel.kept("season") or any(kept.periods for kept in channel.kept("season")):
        swings += sum(signal for _, signal in named_cycles(channel, replace(edit, choice=None)))
    if not seasonal:
        swings += channel.wander if sign or channel.kept("noise") else channel.wander + channel.noise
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
