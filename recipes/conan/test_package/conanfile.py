"""Builds and runs a program with each of the package's libraries."""

from typing import Any

from conan import ConanFile
from conan.tools.build import can_run
from conan.tools.cmake import CMake, cmake_layout


class TestPackage(ConanFile):  # type: ignore[misc]  # Conan has no types.
    settings: Any = "os", "arch", "compiler", "build_type"
    generators = "CMakeDeps", "CMakeToolchain"

    def requirements(self) -> None:
        self.requires(self.tested_reference_str)

    def layout(self) -> None:
        cmake_layout(self)

    def build(self) -> None:
        cmake = CMake(self)
        cmake.configure()
        cmake.build()

    def test(self) -> None:
        if can_run(self):
            flags = f"-C {self.settings.build_type} --output-on-failure --no-tests=error"
            self.run(f"ctest {flags}", env="conanrun")
