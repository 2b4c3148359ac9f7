#include "io/data/reference.hpp"

namespace stallmap::data {

void add_reference(record::Reference& reference) {
  reference.add_kinds({
      {"store_requests", "info",
       "It gives the mean time that a request to the object store waited for its first byte, and the time that "
       "the rest took.",
       "If the wait is most of it, use larger shards or more requests at once."},
      {"store_retries", "info or warn",
       "Requests to the object store had to be tried again, because it was busy or a connection broke. It "
       "warns if that cost 1% of the time or more.",
       "If the store was busy, make fewer and larger requests, or spread the objects over more prefixes."},
  });
}

}  // namespace stallmap::data
