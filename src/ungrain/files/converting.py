"""Fits a picture to another format, and names what that format cannot hold."""

from dataclasses import replace

import numpy as np

from ungrain.errors import FileError
from ungrain.files import spaces
from ungrain.files.formats import Capacity
from ungrain.files.metadata import colour, xmp
from ungrain.files.picture import CHANNELS, Frame, Metadata, Picture, lost
from ungrain.pixels import bands

_NAMES = {"grey": "Grey", "cmyk": "CMYK", "lab": "Lab", "icclab": "Lab"}


def convert(picture: Picture, name: str, capacity: Capacity) -> tuple[Picture, list[str]]:
    notes = [lost(thing) for thing in picture.native_only]
    frames = picture.frames
    if len(frames) > 1 and (picture.animated or not capacity.pages):
        notes.append(lost(f"{len(frames) - 1} of the {len(frames)} images; only the first is written"))
        frames = frames[:1]
    if any(max(frame.pixels.shape[:2]) > capacity.side for frame in frames):
        raise FileError(f"{name} cannot hold more than {capacity.side} pixels a side")
    fitted = []
    for frame in frames:
        frame = _fit_pixels(frame.measured(), capacity, notes)
        fitted.append(replace(frame, metadata=_fit_metadata(frame.metadata, capacity, notes), native=None))
    gain_map = picture.gain_map
    if gain_map and capacity.gain_map:
        return Picture(name, fitted, gain_map=_fit_pixels(gain_map, capacity, [])), notes
    if gain_map:
        notes.append(lost(f"the HDR gain map, which {name} cannot hold; converting to JPEG keeps it"))
    return Picture(name, fitted), notes


def _fit_metadata(metadata: Metadata, capacity: Capacity, notes: list[str]) -> Metadata:
    hdr = metadata.cicp is not None and metadata.cicp[1] in colour.HDR_TRANSFERS
    if not capacity.hdr and (hdr or metadata.light_levels):
        notes.append(lost("the HDR tags; an ICC profile describes the colours" if hdr else "the HDR light levels"))
    if not capacity.iptc and (metadata.iptc or metadata.photoshop):
        notes.append(lost("the IPTC data" if metadata.iptc else "the Photoshop resources"))
    if metadata.cicp and not (capacity.hdr or metadata.icc or metadata.implied_icc or colour.is_srgb(metadata.cicp)):
        notes.append(lost("the colour tags"))
    return replace(
        metadata,
        icc=metadata.icc or (b"" if hdr and capacity.hdr else metadata.implied_icc),
        xmp=xmp.without_attachments(xmp.merge(metadata.xmp, metadata.xmp_extension)),
        xmp_extension=b"",
    )


def _fit_pixels(frame: Frame, capacity: Capacity, notes: list[str]) -> Frame:
    """The frame at the full range of a dtype that the format has, in a colour space that it has."""
    source = frame.pixels.dtype
    dtype = source
    if capacity.bits:
        dtype = np.dtype(np.uint8 if capacity.bits == 8 or source.itemsize == 1 else np.uint16)
    space = frame.colour if frame.colour in capacity.colours else "rgb"
    transparent = frame.alpha is not None or frame.key is not None
    keep_alpha = transparent and capacity.alpha
    channels = CHANNELS[space] + keep_alpha
    negative = space == "cmyk" and capacity.ink
    premultiplied = frame.premultiplied and not capacity.bits
    same_samples = (dtype, space, channels) == (source, frame.colour, frame.channels)
    same_meaning = (negative, premultiplied) == (frame.negative, frame.premultiplied)
    if same_samples and same_meaning and transparent == keep_alpha and frame.bits == 8 * dtype.itemsize:
        return frame

    frame = frame.loaded()
    low, level = 0.0, frame.full_scale
    if source.kind in "if" or source.itemsize > 2:
        low, level = _display_range(frame, notes)
    if frame.bits > 8 * dtype.itemsize or source.kind in "if":
        kind = {"f": " floating-point", "i": " signed"}.get(source.kind, "")
        notes.append(lost(f"the {frame.bits}-bit{kind} samples, which become {dtype}"))
    if transparent and not keep_alpha:
        notes.append(lost("transparency; the picture is laid over white"))
    if frame.premultiplied and keep_alpha and not premultiplied:
        notes.append("Premultiplied alpha is now straight.")
    if frame.samples.shape[2] > CHANNELS[frame.colour] + (frame.alpha is not None):
        notes.append(lost("the extra channels"))
    metadata = frame.metadata
    if space != frame.colour and frame.colour != "ycbcr":
        if frame.colour != "grey" or metadata.icc or metadata.implied_icc:
            notes.append(f"{_NAMES[frame.colour]} is converted to sRGB.")
        metadata = replace(metadata, icc=b"", implied_icc=b"", cicp=None)

    top = np.iinfo(dtype).max
    pixels = np.empty((*frame.pixels.shape[:2], channels), dtype)
    with np.errstate(all="ignore"):
        for rows in bands(frame.pixels):
            alpha = spaces.opacity(frame, frame.samples[rows])
            values = spaces.unpack(frame, frame.samples[rows], alpha, level)
            values -= (-low if frame.negative else low) / level
            if space != frame.colour:
                values = to_rgb(frame, values)
            if alpha is not None and not keep_alpha:
                values = 1 + (values - 1) * alpha
            if negative:
                values = 1 - values
            if alpha is not None and keep_alpha:
                values = np.concatenate([values * alpha if premultiplied else values, alpha], axis=2)
            pixels[rows] = np.rint(np.clip(np.nan_to_num(values), 0, 1) * top)
    return Frame(
        pixels[..., 0] if channels == 1 else pixels,
        space,
        alpha=channels - 1 if keep_alpha else None,
        premultiplied=premultiplied,
        negative=negative,
        metadata=metadata,
    )


def _display_range(frame: Frame, notes: list[str]) -> tuple[float, float]:
    """The black level and the span up to white, of samples whose dtype does not say."""
    values = frame.samples[..., : CHANNELS[frame.colour]]
    low, high = spaces.finite_range(values)
    if spaces.mostly_unit(values) and high > 1 / 255:
        if low < 0 or high > 1:
            notes.append(lost("values outside 0 to 1, which are clipped"))
        return 0, 1
    notes.append(f"Values from {low:g} to {high:g} are scaled to run from black to white.")
    return low, high - low or 1


def to_rgb(frame: Frame, values: np.ndarray) -> np.ndarray:
    if frame.colour in spaces.OPPONENT:
        return spaces.OPPONENT[frame.colour][0](values)
    if profile := frame.metadata.icc or frame.metadata.implied_icc:
        return colour.to_srgb(1 - values if frame.colour == "cmyk" else values, profile)
    return values[..., :3] * values[..., 3:] if frame.colour == "cmyk" else values.repeat(3, axis=2)
