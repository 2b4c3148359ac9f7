#include "world/datagram.hpp"

#include <arpa/inet.h>
#include <gmock/gmock.h>

namespace stallmap::world {
namespace {

Interface at(const char* address, bool internal = false) {
  return {.name = address,
          .address = ::inet_addr(address),
          .netmask = ::inet_addr("255.255.0.0"),
          .internal = internal};
}

TEST(Contact, HasNoAddressThatWouldLeadElsewhereThanToThePeer) {
  const std::string packed = Contact::pack(
      "peer", {.port = 7}, {at("172.18.0.1", true), at("10.0.0.2"), at("10.9.0.1"), at("172.17.0.5")});
  const Contact contact =
      Contact::unpack(packed, "own", {at("10.0.0.1"), at("10.9.0.1"), at("172.17.0.1", true)});
  EXPECT_THAT(contact.endpoints,
              testing::ElementsAre(testing::Field(&Endpoint::address, ::inet_addr("10.0.0.2"))));
}

}  // namespace
}  // namespace stallmap::world
