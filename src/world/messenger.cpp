#include "world/messenger.hpp"

#include <climits>
#include <list>
#include <map>

#include "record/packing.hpp"
#include "world/mpi_check.hpp"

namespace stallmap::world {
namespace {

struct Transfer {
  int tag = 0;
  Message message;
  MPI_Request request = MPI_REQUEST_NULL;
};

struct Envelope {
  int source;
  int destination;
  int tag;
};

int own_rank() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

}  // namespace

struct Messenger::Transfers {
  std::list<Transfer> outgoing;
  std::list<Transfer> incoming;
  std::multimap<int, Message> relayed;  ///< by tag
};

Messenger::Messenger() : transfers_(std::make_unique<Transfers>()) {}
Messenger::~Messenger() = default;

void Messenger::send(int destination, int tag, std::string body) {
  if (body.size() > INT_MAX) throw base::MeasurementError("a message between ranks is over MPI's 2 GiB limit");
  if (tag != tag::kRelay && is_relayed(destination))
    return send(relay_(destination), tag::kRelay, record::pack(Envelope{own_rank(), destination, tag}) + body);
  Transfer& transfer = transfers_->outgoing.emplace_back(Transfer{tag, {destination, std::move(body)}});
  const std::string& bytes = transfer.message.body;
  check_mpi(MPI_Isend(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, destination, tag, MPI_COMM_WORLD,
                      &transfer.request),
            "MPI_Isend");
}

void Messenger::pass_on() {
  while (auto message = receive_direct(tag::kRelay)) {
    const auto envelope = record::Unpacker(message->body).take<Envelope>();
    if (envelope.destination == own_rank()) {
      transfers_->relayed.emplace(envelope.tag,
                                  Message{envelope.source, message->body.substr(sizeof envelope)});
    } else {
      send(envelope.destination, tag::kRelay, std::move(message->body));
    }
  }
}

std::optional<Message> Messenger::receive(int tag) {
  std::optional<Message> message = receive_direct(tag);
  // What was sent ahead of it is passed on before the caller acts, which may be to leave.
  if (relay_) pass_on();
  const auto relayed = transfers_->relayed.lower_bound(tag);
  if (!message && relayed != transfers_->relayed.end() && relayed->first == tag)
    message = std::move(transfers_->relayed.extract(relayed).mapped());
  return message;
}

std::optional<Message> Messenger::receive_direct(int tag) {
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
