"""The Conan 2 recipe. It builds the checkout around it, with the cargo that is on PATH."""

import re
from pathlib import Path
from typing import Any

from conan import ConanFile
from conan.tools.cmake import CMake, CMakeToolchain, cmake_layout
from conan.tools.files import copy

SOURCES = ["CMakeLists.txt", "Cargo.*", "LICENSE-*", "README.md", "build.rs"]
FOLDERS = ["adapters", "cli", "cmake", "include", "python", "src"]


class Mapmoor(ConanFile):  # type: ignore[misc]  # Conan has no types.
    name = "mapmoor"
    description = "File mapping, shared memory and huge pages for C and C++ runtimes"
    license = "MIT OR Apache-2.0"
    settings: Any = "os", "arch", "compiler", "build_type"
    # The static library is there too, as mapmoor::static.
    package_type = "shared-library"
    options: Any = {"drop_ins": [True, False], "profile": ["release", "dev"]}
    default_options = {"drop_ins": False, "profile": "release"}

    def set_version(self) -> None:
        manifest = (Path(self.recipe_folder).parents[1] / "Cargo.toml").read_text()
        (self.version,) = re.findall(r'workspace\.package]\s+version = "(.+)"', manifest)

    def export_sources(self) -> None:
        checkout = str(Path(self.recipe_folder).parents[1])
        for pattern in SOURCES + [f"{folder}/*" for folder in FOLDERS]:
            copy(self, pattern, checkout, self.export_sources_folder, excludes=["build", "target"])

    def configure(self) -> None:
        if not self.options.drop_ins:  # The libraries have no C++ in them.
            self.settings.rm_safe("compiler.cppstd")
            self.settings.rm_safe("compiler.libcxx")

    def layout(self) -> None:
        cmake_layout(self)

    def generate(self) -> None:
        toolchain = CMakeToolchain(self)
        toolchain.cache_variables["MAPMOOR_DROP_INS"] = bool(self.options.drop_ins)
        toolchain.cache_variables["MAPMOOR_CARGO_PROFILE"] = str(self.options.profile)
        toolchain.generate()

    def build(self) -> None:
        cmake = CMake(self)
        cmake.configure()
        cmake.build()

    def package(self) -> None:
        CMake(self).install()
        copy(self, "LICENSE-*", self.source_folder, str(Path(self.package_folder, "licenses")))

    def package_info(self) -> None:
        # CMake reads mapmoor's own package file, so the targets are the same as without Conan.
        self.cpp_info.set_property("cmake_find_mode", "none")
        self.cpp_info.builddirs = ["lib/cmake/mapmoor"]
        self.cpp_info.libs = ["mapmoor"]
