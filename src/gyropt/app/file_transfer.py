"""Uploads and downloads, staged in a temporary directory that is removed with the server."""

import re
import secrets
import shutil
import tempfile
from pathlib import Path

from nicegui import ui
from starlette.background import BackgroundTask
from starlette.responses import FileResponse, Response

DOWNLOAD_ROUTE = "/file/{token}"

_download_paths: dict[str, Path] = {}
_root_directory: Path


def set_root_directory(directory: Path) -> None:
    """Stage files under `directory`. Like NiceGUI's own state, this is one per process."""
    global _root_directory
    _root_directory = directory


def create_staging_directory() -> Path:
    """Return a new, empty directory for one upload or download."""
    return Path(tempfile.mkdtemp(dir=_root_directory))


def strip_staging_directories(message: str) -> str:
    """Return `message` with each staged file's path reduced to the name that the user knows."""
    return re.sub(rf"{re.escape(str(_root_directory))}[/\\]\w+[/\\]", "", message)


def remove_staged_file(path: Path) -> None:
    """Remove a file together with its staging directory."""
    shutil.rmtree(path.parent, ignore_errors=True)


async def save_upload(upload: ui.upload.FileUpload) -> Path:
    """Stage an upload under its original name, which messages and specimen names use."""
    path = create_staging_directory() / (upload.name or "upload")
    await upload.save(path)
    return path


def register_download(path: Path) -> str:
    """Return a single-use URL for a staged file, relative to the page."""
    token = secrets.token_urlsafe()
    _download_paths[token] = path
    return "." + DOWNLOAD_ROUTE.format(token=token)


def start_download(path: Path) -> None:
    """Make the current window's browser download a staged file."""
    ui.download.from_url(register_download(path), path.name)


def serve_download(token: str) -> Response:
    """Respond with the file that `token` was registered for, and then remove it."""
    if not (path := _download_paths.pop(token, None)):
        return Response("This file has been fetched already.", 404)
    return FileResponse(
        path,
        filename=path.name,
        media_type="application/octet-stream",
        background=BackgroundTask(remove_staged_file, path),
    )
