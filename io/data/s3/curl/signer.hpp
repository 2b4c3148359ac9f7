#pragma once

#include <vector>

#include "io/data/s3/connections.hpp"

namespace stallmap::data {

/// AWS's Signature Version 4. libcurl's own does not sort a query, and misreads keys with odd characters,
/// before 8.3.
class Signer {
 public:
  struct Signed {
    std::string url;
    std::vector<std::string> headers;
  };

  Signer(Account account, const std::string& bucket);
  Signed sign(const Exchange& request);

 private:
  Account account_;
  std::string host_;
  std::string root_;
  std::string day_;
  std::string key_of_day_;
};

}  // namespace stallmap::data
