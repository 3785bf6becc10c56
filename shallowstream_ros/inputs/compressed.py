"""Compressed pictures to RGB. The bytes say what the format is, whatever the label claims."""

import io
import re

import cv2
import numpy as np
import simplejpeg
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps

from shallowstream_ros.errors import FrameError, InvalidError
from shallowstream_ros.inputs.deep import decode_deep, is_deep_ppm, is_deep_tiff
from shallowstream_ros.inputs.levels import Scale, to_8_bits
from shallowstream_ros.inputs.pixels import BAYER, DEPTH, TOO_LARGE, check_size, convert, demosaic
from shallowstream_ros.inputs.raw import DEPTH_ENCODINGS
from shallowstream_ros.inputs.records import Bytes, CompressedImage, ImageRecord, RawImage
from shallowstream_ros.types import Picture

_SIGNATURES = re.compile(
    rb"(?P<JPEG>\xff\xd8\xff)|(?P<PNG>\x89PNG)|(?P<WEBP>RIFF....WEBP)|(?P<TIFF>II\*\0|MM\0\*)"
    rb"|(?P<BMP>BM....\0\0\0\0)|(?P<PPM>P[1-6]\s)|(?P<AVIF>....ftypavif)|(?P<GIF>GIF8[79]a)",
    re.DOTALL,
)
_BAYER_LABEL = re.compile(rf"bayer_({'|'.join(BAYER)})", re.IGNORECASE)
# compressed_image_transport hands a TIFF's pixels to OpenCV as they are, which takes them for BGR.
_SWAPPED_LABEL = re.compile(r"rgba?(8|16); *tiff compressed *", re.IGNORECASE)
_PNG_BITS = 24  # the place in a PNG's header of its bits a sample
_NEARLY_WHITE = 200


def picture_format(data: Bytes) -> str | None:
    """Return Pillow's name for the format of a picture that starts with these bytes."""
    match = _SIGNATURES.match(bytes(data[:16]))
    return match.lastgroup if match else None


def is_depth(record: ImageRecord) -> bool:
    label = (record.encoding if isinstance(record, RawImage) else record.format).lower()
    return "compresseddepth" in label or label.partition(";")[0].strip() in DEPTH_ENCODINGS


def decode_compressed(image: CompressedImage, scale: Scale = to_8_bits) -> Picture:
    """Return the picture as the sensor saw it, or raise `FrameError`."""
    if is_depth(image):
        raise FrameError(DEPTH)
    bayer = _BAYER_LABEL.search(image.format)
    if (
        not bayer
        and picture_format(image.data) == "JPEG"
        and (picture := _decode_jpeg(image.data)) is not None
    ):
        return picture
    picture = decode_picture(image.data, bayer[1].lower() if bayer else "", scale=scale)
    swapped = picture_format(image.data) == "TIFF" and _SWAPPED_LABEL.fullmatch(image.format)
    return convert(picture, cv2.COLOR_BGR2RGB) if swapped else picture


def decode_picture(data: Bytes, bayer: str = "", is_file: bool = False, scale: Scale = to_8_bits) -> Picture:
    """Decode any format. `bayer` is the pattern of a grey picture.

    A file is decoded as a viewer shows it: turned by its EXIF orientation, and with its transparency.
    A camera's message is not, since its pixels must match its calibration, and its alpha means nothing.
    """
    if len(data) == 0:
        raise FrameError("the message holds no readable image data")
    name = picture_format(data)
    if name is None:
        raise FrameError("the data is not JPEG, PNG, H.264 or another known format")
    try:
        if name == "TIFF" and is_deep_tiff(bytes(data)):
            pixels = decode_deep(data, scale)
        else:
            pixels = _decode_with_pillow(bytes(data), name, bayer, is_file, scale)
        if pixels.shape[2] == 3:
            return pixels
        return _on_backdrop(pixels) if is_file else convert(pixels, cv2.COLOR_RGBA2RGB)
    except FrameError:
        raise
    except Image.DecompressionBombError:
        raise FrameError(TOO_LARGE) from None
    except Exception as error:  # Pillow's parsers fail on bad data with errors of many types
        raise FrameError(f"the {name} data is cut short or damaged") from error


def decode_example(data: bytes) -> Picture:
    """Decode the picture file that a request gives as its example, upright, or raise `InvalidError`."""
    try:
        return decode_picture(data, is_file=True)
    except FrameError as error:
        raise InvalidError(f"example is not a picture that can be read: {error}") from None


def _decode_jpeg(data: Bytes) -> Picture | None:
    """Decode a flawless JPEG quickly. Return None for any other, since cameras send harmless flaws too."""
    try:
        height, width, colours, _ = simplejpeg.decode_jpeg_header(data)
        check_size(width, height)
        if colours in ("CMYK", "YCCK"):
            return None
        return np.asarray(simplejpeg.decode_jpeg(data, "RGB", fastdct=True, fastupsample=True))
    except (ValueError, KeyError):
        return None


def _decode_with_pillow(data: bytes, name: str, bayer: str, is_file: bool, scale: Scale) -> NDArray[np.uint8]:
    """Return RGB or RGBA."""
    with Image.open(io.BytesIO(data), formats=[name]) as opened:
        check_size(*opened.size)
        if name == "PPM" and is_deep_ppm(data):
            return decode_deep(data, scale)
        opened.load()
        if name == "PNG" and opened.mode in ("RGB", "RGBA") and data[_PNG_BITS] == 16:
            pixels = decode_deep(data, scale)
        else:
            pixels = _pixels_of(opened, bayer, scale)
        orientation = opened.getexif().get(ExifTags.Base.Orientation, 1) if is_file else 1
    return pixels if orientation == 1 else _upright(pixels, orientation)


def _pixels_of(image: Image.Image, bayer: str, scale: Scale) -> NDArray[np.uint8]:
    if image.mode.startswith("I"):
        grey = scale(np.asarray(image).clip(0, 65535).astype(np.uint16), not bayer)
    elif image.has_transparency_data:
        return np.array(image.convert("RGBA"))
    elif image.mode == "L":
        grey = np.asarray(image)
    else:
        return np.array(image.convert("RGB"))
    return demosaic(grey, bayer) if bayer else convert(grey, cv2.COLOR_GRAY2RGB)


def _upright(pixels: NDArray[np.uint8], orientation: int) -> NDArray[np.uint8]:
    image = Image.fromarray(pixels)
    image.getexif()[ExifTags.Base.Orientation] = orientation
    return np.array(ImageOps.exif_transpose(image))


def _on_backdrop(pixels: NDArray[np.uint8]) -> Picture:
    """Lay RGBA on white, or on black if what is opaque is itself nearly white."""
    alpha = np.ascontiguousarray(pixels[..., 3])
    if not alpha.any():  # some programs leave the channel at zero
        return convert(pixels, cv2.COLOR_RGBA2RGB)
    light = min(cv2.mean(pixels, alpha)[:3]) > _NEARLY_WHITE
    image = Image.fromarray(pixels)
    backdrop = Image.new("RGB", image.size, "black" if light else "white")
    backdrop.paste(image, mask=image)
    return np.array(backdrop)
