import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_package_and_its_images_have_the_version_of_the_changelog():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    for path, pattern in {
        "CHANGELOG.md": r"^## (\S+)",
        "docker-compose.yml": r"image: searchmon:(\S+)",
        "deploy/kubernetes/kustomization.yaml": r"newTag: (\S+)",
    }.items():
        assert re.search(pattern, (ROOT / path).read_text(), re.MULTILINE)[1] == version, path
