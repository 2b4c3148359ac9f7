#include "record/hdf5_common.hpp"

#include <stdexcept>

namespace stallmap::record {

void check_hdf5(long long status, const char* call) {
  if (status >= 0) return;
  std::string reason;
  const auto keep_first = [](unsigned depth, const H5E_error2_t* error, void* out) -> herr_t {
    if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(out) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_first, &reason);
  throw std::runtime_error(reason.empty() ? std::string(call) + " failed" : reason);
}

std::mutex& hdf5_mutex() {
  static std::mutex mutex;
  return mutex;
}

Handle::Handle(hid_t id, const char* call) : id_(id) {
  check_hdf5(id, call);
}

Handle::~Handle() {
  if (id_ >= 0) H5Idec_ref(id_);
}

Handle text_type(H5T_cset_t character_set) {
  Handle type(H5Tcopy(H5T_C_S1), "H5Tcopy");
  check_hdf5(H5Tset_size(type, H5T_VARIABLE), "H5Tset_size");
  check_hdf5(H5Tset_cset(type, character_set), "H5Tset_cset");
  return type;
}

}  // namespace stallmap::record
