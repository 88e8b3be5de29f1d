# Builds dist/sa-lab/ with both commands: pyinstaller --noconfirm sa-lab.spec
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from PyInstaller.utils.hooks import collect_data_files, collect_submodules

sys.path.insert(0, SPECPATH)
os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

from PySide6.QtGui import QGuiApplication

from bundle.collect_licenses import collect_licenses
from sa_core import __version__
from sa_core.data.workbook import WORKBOOK_SUFFIXES
from sa_gui.widgets.icons import get_icon
from sa_gui.widgets.theme import Theme

BUILD_DIRECTORY = Path(workpath)
LICENSE_DIRECTORY = BUILD_DIRECTORY / "licenses"
EXCLUDED_MODULES = [
    *"IPython jax jaxlib matplotlib mypy optax pytest setuptools sklearn tkinter".split(),
    *"hypothesis jinja2 openpyxl pyarrow pydantic.mypy pygments rich sqlite3 yaml".split(),
    *"dask distributed fsspec psutil sqlalchemy threadpoolctl".split(),  # optional for pandas and SciPy
    *(f"scipy.{name}" for name in "cluster io ndimage odr signal stats".split()),
    *"readline _dbm _gdbm".split(),  # these link to GPL libraries
    *"ssl _ssl _hashlib _bz2 _decimal _uuid".split(),  # no license text is available for their libraries
    *"numba pyqtgraph.examples pyqtgraph.opengl".split(),
    *(f"PIL.{name}" for name in "_avif _imagingcms _imagingft _imagingtk _webp".split()),
    *(f"PySide6.Qt{name}" for name in "DBus Network Qml Quick".split()),
]
EXCLUDED_FILE_PATTERN = re.compile(
    r"translations.(?!qtbase_zh_CN)|plugins.(egl|generic|tls|networkinformation|imageformats)"
    r"|plugins.platforms.*(eglfs|linuxfb|minimal|vnc|vkkhr)|qgtk3|virtualkeyboard|opengl32sw"
    r"|Qt6(Network|Qml|Quick|Pdf|Egl|VirtualKeyboard)|lib(gtk|gdk|cairo|pango|atk|atspi|epoxy)"
)

application = QGuiApplication([])
ICON_PATH = str(BUILD_DIRECTORY / "icon.png")
get_icon("app", Theme.accent_color).pixmap(256).save(ICON_PATH)


def build_windows_version_info():
    from PyInstaller.utils.win32 import versioninfo

    version = (*map(int, __version__.split(".")), 0)
    strings = {"ProductName": "SA Lab", "FileDescription": "SA Lab", "ProductVersion": __version__}
    entries = [versioninfo.StringStruct(key, value) for key, value in strings.items()]
    string_info = versioninfo.StringFileInfo([versioninfo.StringTable("040904B0", entries)])
    return versioninfo.VSVersionInfo(versioninfo.FixedFileInfo(version, version), [string_info])


cli_script_path = BUILD_DIRECTORY / "sa_run.py"
cli_script_path.write_text("from sa_core.cli import main\nraise SystemExit(main())\n")
analysis = Analysis(
    ["main.py", str(cli_script_path)],
    pathex=[SPECPATH],
    datas=[
        entry
        for package in ("sa_core", "ziamath", "ziafont", "latex2mathml")
        for entry in collect_data_files(package, excludes=["**/__pycache__"])
    ],
    hiddenimports=[
        *collect_submodules("sa_core"),
        "python_calamine",
        "ziamath.fonts",
        "ziafont.fonts",
    ],
    excludes=EXCLUDED_MODULES,
)
archive = PYZ(analysis.pure)


def build_executable(name, excluded_script, console):
    return EXE(
        archive,
        [entry for entry in analysis.scripts if entry[0] != excluded_script],
        name=name,
        console=console,
        exclude_binaries=True,
        icon=None if sys.platform == "linux" else ICON_PATH,
        version=build_windows_version_info() if sys.platform == "win32" else None,
    )


# Each entry is (destination, source path, type code).
file_entries = [
    entry
    for entry in analysis.binaries + analysis.datas
    if not EXCLUDED_FILE_PATTERN.search(entry[0])
]
source_paths = [source for _, source, _ in [*file_entries, *analysis.pure] if source]
collect_licenses(source_paths, LICENSE_DIRECTORY)
# A Python build can ship a newer Expat than the system's, which Qt's font libraries pull in under
# the same file name. `pyexpat` loads only with the newer one.
python_expat_path = Path(sys.base_prefix, "lib", "libexpat.so.1")
if python_expat_path.exists():
    file_entries = [
        (name, str(python_expat_path) if name == python_expat_path.name else source, type_code)
        for name, source, type_code in file_entries
    ]
collection = COLLECT(
    build_executable("sa-lab", excluded_script="sa_run", console=False),
    build_executable("sa-run", excluded_script="main", console=True),
    file_entries,
    name="sa-lab",
)
# COLLECT can place data files only under _internal.
shutil.copytree(LICENSE_DIRECTORY, Path(collection.name, LICENSE_DIRECTORY.name))
if sys.platform == "linux":
    # Only these shrink significantly, and stripping breaks NumPy's patched libraries.
    for pattern in ("libllvmlite.so", "libpython3*", "lib-dynload/*.so", "regex/*.so", "chardet/*.so"):
        for library in Path(collection.name).rglob(pattern):
            subprocess.run(["strip", "--strip-unneeded", library], check=True)
if sys.platform == "darwin":
    suffixes_by_document_type = {"Experiment": "toml", "Data": f"csv tsv {WORKBOOK_SUFFIXES}"}
    BUNDLE(
        collection,
        Tree(str(LICENSE_DIRECTORY), prefix=LICENSE_DIRECTORY.name),  # in Contents/Resources
        name="SA Lab.app",
        bundle_identifier="sa-lab.SALab",  # the project has no domain to use as a prefix
        icon=ICON_PATH,
        version=__version__,
        info_plist={
            "LSMinimumSystemVersion": "14.0",  # required by the PySide6 wheels
            # PyInstaller would derive both keys from the last executable, the console app sa-run.
            "LSBackgroundOnly": False,
            "NSHighResolutionCapable": True,
            "CFBundleDocumentTypes": [
                {
                    "CFBundleTypeName": name,
                    "CFBundleTypeExtensions": suffixes.split(),
                    "CFBundleTypeRole": "Editor" if name == "Experiment" else "Viewer",
                    "LSHandlerRank": "Alternate",  # listed in "Open With", but never the default
                }
                for name, suffixes in suffixes_by_document_type.items()
            ],
        },
    )
