"""The recipe for Spack 1.0 or later. It builds the checkout that it lies in."""

from pathlib import Path

from spack.package import conflicts, depends_on, version
from spack_repo.builtin.build_systems.cmake import CMakePackage
from spack_repo.builtin.build_systems.cuda import CudaPackage


class Stallmap(CMakePackage, CudaPackage):  # type: ignore[misc]
    """Finds whether storage, CPU, the network or a GPU stalls a training job, and on which host."""

    git = Path(__file__).resolve().parents[5].as_uri()

    version("main", branch="main")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("cmake@3.22:", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("mpi")
    depends_on("hdf5@1.10.2: ~mpi")
    depends_on("boost@1.71: +program_options")
    depends_on("hwloc@2.1:")
    depends_on("fmt@8:")
    depends_on("yaml-cpp")
    depends_on("nlohmann-json@3.7:")
    depends_on("rapidjson@1.1:", type="build")
    depends_on("zlib-api")
    depends_on("libjpeg-turbo")
    depends_on("libpng@1.6:")
    depends_on("zstd@1.4:")
    depends_on("liburing@2:")
    depends_on("curl@7.61:")
    depends_on("openssl")
    depends_on("libzip@1.5:")
    depends_on("rdma-core@28:")
    depends_on("cuda@12:", when="+cuda")
    depends_on("nccl", when="+cuda")

    conflicts("%gcc@:10", msg="stallmap needs C++20")

    def cmake_args(self) -> "list[str]":
        arguments = [self.define_from_variant("STALLMAP_CUDA", "cuda")]
        if self.spec.satisfies("+cuda"):
            arguments.append(self.define("NCCL_ROOT", self.spec["nccl"].prefix))
            if not self.spec.satisfies("cuda_arch=none"):
                arguments.append(self.define("CMAKE_CUDA_ARCHITECTURES", self.spec.variants["cuda_arch"].value))
        return arguments
