#include "world/messenger.hpp"

#include <climits>
#include <list>

#include "world/mpi_check.hpp"

namespace stallmap::world {
namespace {

struct Transfer {
  int tag = 0;
  Message message;
  MPI_Request request = MPI_REQUEST_NULL;
};

}  // namespace

struct Messenger::Transfers {
  std::list<Transfer> outgoing;
  std::list<Transfer> incoming;
};

Messenger::Messenger() : transfers_(std::make_unique<Transfers>()) {}
Messenger::~Messenger() = default;

void Messenger::send(int destination, int tag, std::string body) {
  if (body.size() > INT_MAX) throw core::MeasurementError("a message between ranks is over MPI's 2 GiB limit");
  Transfer& transfer = transfers_->outgoing.emplace_back(Transfer{tag, {destination, std::move(body)}});
  const std::string& bytes = transfer.message.body;
  check_mpi(MPI_Isend(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, destination, tag, MPI_COMM_WORLD,
                      &transfer.request),
            "MPI_Isend");
}

std::optional<Message> Messenger::receive(int tag) {
  // A probe that finds nothing goes on to drive progress, so only a second one sees what that brought in.
  for (int misses = 0; misses < 2;) {
    int found = 0;
    MPI_Message handle = MPI_MESSAGE_NULL;
    MPI_Status status;
    check_mpi(MPI_Improbe(MPI_ANY_SOURCE, tag, MPI_COMM_WORLD, &found, &handle, &status), "MPI_Improbe");
    if (found == 0) {
      ++misses;
      continue;
    }
    int size = 0;
    check_mpi(MPI_Get_count(&status, MPI_BYTE, &size), "MPI_Get_count");
    Transfer& transfer = transfers_->incoming.emplace_back(
        Transfer{tag, {status.MPI_SOURCE, std::string(static_cast<std::size_t>(size), '\0')}});
    check_mpi(MPI_Imrecv(transfer.message.body.data(), size, MPI_BYTE, &handle, &transfer.request),
              "MPI_Imrecv");
    break;
  }
  for (auto transfer = transfers_->incoming.begin(); transfer != transfers_->incoming.end(); ++transfer) {
    if (transfer->tag == tag && completed(transfer->request)) {
      Message message = std::move(transfer->message);
      transfers_->incoming.erase(transfer);
      return message;
    }
  }
  return std::nullopt;
}

bool Messenger::flushed() {
  std::list<Transfer>& outgoing = transfers_->outgoing;
  while (!outgoing.empty() && completed(outgoing.front().request)) outgoing.pop_front();
  return outgoing.empty();
}

}  // namespace stallmap::world
