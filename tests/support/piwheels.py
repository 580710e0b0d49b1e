"""The flatbuffers that piwheels lists, as it behaves on Python 3.12 and later."""

VERSION = "20181003210633"
_INFO = f"flatbuffers-{VERSION}.dist-info"
FILES = {
    "flatbuffers/__init__.py": "raise ModuleNotFoundError(\"No module named 'imp'\", name='imp')\n",
    f"{_INFO}/METADATA": f"Metadata-Version: 2.1\nName: flatbuffers\nVersion: {VERSION}\n",
    f"{_INFO}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
}
FILES[f"{_INFO}/RECORD"] = "".join(f"{name},,\n" for name in [*FILES, f"{_INFO}/RECORD"])


def add_piwheels_flatbuffers(folder):
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder
