#include "base/error.hpp"
#include "io/data/s3/connections.hpp"

namespace stallmap::data {

std::unique_ptr<Connections> make_connections(const Account& /*account*/, const std::string& /*bucket*/) {
  throw base::UsageError(
      "this build cannot reach object stores; install libcurl and OpenSSL (libcurl4-openssl-dev and "
      "libssl-dev) and build again");
}

}  // namespace stallmap::data
