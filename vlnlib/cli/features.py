"""`features`: a backbone's features of a folder of 360° photographs."""

import argparse
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vlnlib.cli.options import add_command
from vlnlib.errors import VLNError, command
from vlnlib.progress import say

if TYPE_CHECKING:
    from vlnlib.vision.photographs import Photographs


def declare(commands: Any) -> None:
    sub = add_command(commands, "features", features, "turn 360° photographs into image features")
    sub.add_argument(
        "--panoramas",
        type=Path,
        required=True,
        metavar="DIR",
        help="equirectangular JPEG, PNG, WebP or TIFF pictures, or Matterport's skybox folders",
    )
    sub.add_argument(
        "--backbone", required=True, metavar="NAME", help="a Hugging Face model, or its folder"
    )
    sub.add_argument("--out", type=Path, required=True, metavar="FILE.hdf5")
    sub.add_argument(
        "--poses",
        type=Path,
        metavar="PATH",
        help="which way the pictures face: a place.json, Touchdown's nodes.txt, or for skyboxes a "
        "folder of connectivity files (default: DIR's own place.json, or what the camera recorded; "
        "for skyboxes, R2R's)",
    )
    sub.add_argument(
        "--street-maps", action="store_true", help="write Touchdown's maps, not R2R's 36 views"
    )
    sub.add_argument(
        "--view-height", type=int, default=0, metavar="PIXELS", help="smaller views cost less"
    )
    sub.add_argument("--precision", choices=("float32", "bfloat16"), default="float32")
    sub.add_argument("--device", choices=("auto", "cpu", "cuda", "mps"), default="auto")


def features(options: argparse.Namespace) -> None:
    from vlnlib.training.device import pick_device
    from vlnlib.vision.extraction import Recipe, extract

    folder, out = options.panoramas, options.out
    if out.suffix.lower() not in (".hdf5", ".h5"):
        raise VLNError(f"--out takes the name of an .hdf5 file to write, not {out}")
    if not folder.is_dir():
        raise VLNError(f"--panoramas takes a folder, and {folder} is none")
    recipe = Recipe(options.backbone, options.street_maps, options.view_height, options.precision)
    photographs = _find(folder, options.poses, options.street_maps)
    extract(photographs, out, recipe, pick_device(options.device))
    print(
        f"{out} holds the features of {len(photographs):,} panoramas, in "
        f"{out.stat().st_size / 1e6:,.1f} MB. Train with -p image_features {out.resolve()}"
    )


def _find(folder: Path, poses: Path | None, street_maps: bool) -> "Photographs":
    from vlnlib.datasets.streets import read_yaws
    from vlnlib.vision.photographs import equirectangular, pictures_in, skybox_files
    from vlnlib.vision.place import PLACE_FILE, read_headings

    if poses and not poses.exists():
        raise VLNError(f"--poses: there is no {poses}")
    if files := skybox_files(folder):
        if street_maps:
            raise VLNError(f"--street-maps needs equirectangular pictures; {folder} has skyboxes")
        return _posed_skyboxes(files, poses)
    if not (pictures := pictures_in(folder)):
        raise VLNError(f"{folder} holds no picture, and no skybox. Unpack any archives first")
    if not (poses := poses or folder / PLACE_FILE).exists():
        if not street_maps:  # a map starts at its picture's centre, wherever that faces
            say("No poses are given, so each picture faces as its camera recorded, or else north.")
        return equirectangular(folder, dict.fromkeys(pictures))
    if poses.is_dir() or poses.name.endswith("_connectivity.json"):
        raise VLNError(f"--poses: connectivity files go with skyboxes, and {folder} has none")
    yaws = read_headings(poses) if poses.suffix.lower() == ".json" else read_yaws(poses)
    if not (found := equirectangular(folder, yaws)):
        raise VLNError(f"no picture in {folder} is named after a node of {poses}")
    if others := pictures.keys() - found.keys():
        say(f"Left out {len(others):,} pictures that {poses} does not list, such as {min(others)}.")
    if missing := yaws.keys() - found.keys():
        problem = f"{folder} lacks {len(missing):,} pictures of {poses}, such as {min(missing)}.jpg"
        warnings.warn(problem, stacklevel=2)
    return found


def _posed_skyboxes(files: dict[str, tuple[Path, ...]], poses: Path | None) -> "Photographs":
    from vlnlib.files import data_root
    from vlnlib.vision.photographs import skyboxes

    poses = poses or data_root() / "r2r/connectivity"
    connectivity = [poses] if poses.is_file() else sorted(poses.glob("[!.]*_connectivity.json"))
    if not (found := skyboxes(files, connectivity)):
        raise VLNError(
            f"a skybox needs its pose, and {poses} has none of theirs. Give a folder of "
            f"connectivity files as --poses, or get R2R's: {command('data', 'fetch', 'r2r')}"
        )
    if others := files.keys() - found.keys():
        say(f"Left out {len(others):,} skyboxes not included in {poses}, such as {min(others)}.")
    return found
