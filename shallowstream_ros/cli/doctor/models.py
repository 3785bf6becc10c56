"""Checks that the models are at hand, and that the answerer's server replies."""

from collections.abc import Collection, Iterator
from pathlib import Path

import anyio
import numpy as np

from shallowstream_ros.cli.doctor.check import Check
from shallowstream_ros.errors import ModelError, ShallowStreamError
from shallowstream_ros.settings import NO_MODEL, Settings

_GREEN = (0, 170, 0)
_PATIENCE = 120.0  # seconds, in which a server may have to load its model


def check_model(settings: Settings, download: bool) -> Iterator[Check]:
    from shallowstream_ros.encoders.profile import find_profile
    from shallowstream_ros.model.loading import find_checkpoint

    if not download and _needs_download(settings.model):
        mend = "check the name, and run `shallowstream doctor --download` while there is a network"
        yield Check("model", "warn", f"{settings.model} is not on this machine yet", mend)
        return
    yield Check("model", "ok", f"{settings.model} in {find_checkpoint(settings.model)}")
    try:
        profile = find_profile(settings.model, settings.profile)
        yield Check("profile", "ok", f"made for {profile.model}" if profile else "its published settings")
    except ShallowStreamError as error:
        yield Check("profile", "fail", str(error))


def check_glance_model(name: str, download: bool) -> Iterator[Check]:
    from shallowstream_ros.model.loading import GLANCE_FAMILIES

    yield _check_optional("glance model", name, GLANCE_FAMILIES, download)


def check_detector(name: str, glance_model: str, download: bool) -> Iterator[Check]:
    from shallowstream_ros.model.loading import DETECTOR_FAMILIES

    if glance_model.lower() == NO_MODEL:
        yield Check("detector", "ok", "not needed, since no things are kept without a glance model")
    else:
        yield _check_optional("detector", name, DETECTOR_FAMILIES, download)


def check_answerer(settings: Settings) -> Iterator[Check]:
    """Show the server's model a small picture that is made here, and check that it has seen it."""
    if settings.answerer_url:
        yield anyio.run(_try_answerer, settings.answerer_url, settings.answerer_model)


async def _try_answerer(url: str, model: str) -> Check:
    from shallowstream_ros.answerers.chat import Chat, KeyRefusedError
    from shallowstream_ros.answerers.server import key_variable
    from shallowstream_ros.store.images import encode_jpeg

    chat = Chat(url, model)
    async with chat.client:
        mend = "start the server, and check the address, which usually ends in /v1"
        try:
            names = [item.id async for item in chat.client.models.list(timeout=10)]
        except Exception:  # not every server lists its models, and the picture will show what is wrong
            names = []
        if names:
            listed = chat.without_key(", ".join(map(str, names[:10])))
            mend = "use a vision model" if model in names else f"set answerer_model to one of: {listed}"
        if not model:
            return Check("answerer", "fail", f"no model is named for {url}", mend)
        jpeg = encode_jpeg(np.full((224, 224, 3), _GREEN, np.uint8))
        try:
            with anyio.fail_after(_PATIENCE):
                reply = await chat.ask([jpeg], "What colour is this picture? Answer with one word.", 16)
        except KeyRefusedError as error:
            return Check("answerer", "fail", str(error), f"set {key_variable(url)} to the server's key")
        except ModelError as error:
            return Check("answerer", "fail", str(error), mend)
        except TimeoutError:
            return Check("answerer", "fail", f"{url} took over {_PATIENCE:g} s for one small picture")
    if "green" not in reply.text.lower():
        return Check("answerer", "fail", f"{model} at {url} says {reply.text!r} of a green picture", mend)
    probabilities = "with" if reply.tokens else "without"
    return Check(
        "answerer", "ok", f"{model} at {url} sees a picture, and answers {probabilities} probabilities"
    )


def _check_optional(role: str, name: str, families: Collection[str], download: bool) -> Check:
    from shallowstream_ros.model.loading import find_checkpoint

    if name.lower() == NO_MODEL:
        return Check(role, "ok", "none")
    if not download and _needs_download(name):
        mend = "run `shallowstream doctor --download` while there is a network"
        return Check(role, "warn", f"{name} is not on this machine yet", mend)
    return Check(role, "ok", f"{name} in {find_checkpoint(name, families)}")


def _needs_download(name: str) -> bool:
    from huggingface_hub import try_to_load_from_cache

    if Path(name).expanduser().is_dir():
        return False
    try:
        config = try_to_load_from_cache(name, "config.json")
    except ValueError:
        raise ShallowStreamError(f"'{name}' is neither a folder nor a Hugging Face model name") from None
    return not (isinstance(config, str) and any(Path(config).parent.glob("*.safetensors")))
