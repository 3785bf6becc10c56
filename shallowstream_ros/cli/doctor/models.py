"""Checks that the models are at hand, and that the answerer's server replies."""

from collections.abc import Collection, Iterator
from pathlib import Path

import anyio

from shallowstream_ros.cli.doctor.check import Check
from shallowstream_ros.errors import ShallowStreamError
from shallowstream_ros.faults import first_line
from shallowstream_ros.settings import NO_MODEL, Settings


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
    """Ask for the server's list of models. No picture is sent."""
    url, model = settings.answerer_url, settings.answerer_model
    if not url:
        return
    import openai

    from shallowstream_ros.answerers.server import connect, key_variable

    async def list_models() -> list[str]:
        async with connect(url) as client:
            return [item.id async for item in client.models.list(timeout=10)]

    try:
        names = anyio.run(list_models)
    except (openai.AuthenticationError, openai.PermissionDeniedError):
        yield Check(
            "answerer", "fail", f"{url} refuses the key", f"set {key_variable(url)} to the server's key"
        )
    except Exception as error:  # a server of another kind can reply with anything
        mend = "start the server, and check the address, which usually ends in /v1"
        yield Check("answerer", "fail", f"{url} does not list its models: {first_line(error)[:200]}", mend)
    else:
        if model in names:
            yield Check("answerer", "ok", f"{model} at {url}")
        else:
            detail = f"{url} replies, but " + (f"does not list {model}" if model else "no model is named")
            yield Check("answerer", "warn", detail, f"set answerer_model to one of: {', '.join(names[:10])}")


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
