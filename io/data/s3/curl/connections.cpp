#include "io/data/s3/connections.hpp"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/text.hpp"
#include "io/data/s3/curl/signer.hpp"

namespace stallmap::data {
namespace {

using Outcome = Exchange::Outcome;

Outcome outcome_of(CURLcode code) {
  // Before 7.62 it had a number of its own.
  if (code == CURLE_SSL_CACERT) return Outcome::untrusted;
  switch (code) {
    case CURLE_OK:
      return Outcome::answered;
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
      return Outcome::untrusted;
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_CONNECT:
    case CURLE_SSL_CONNECT_ERROR:
    case CURLE_URL_MALFORMAT:
    case CURLE_UNSUPPORTED_PROTOCOL:
      return Outcome::unreachable;
    default:
      return Outcome::broken;
  }
}

/// A place for one request in flight.
struct Slot : base::Immovable {
  void start(Exchange& request, Signer& signer, const std::string& certificates) {
    exchange = &request;
    request.answer = {};
    const bool uploads = request.method[0] == 'P';
    if (uploads) request.headers["content-type"] = "application/octet-stream";
    Signer::Signed sealed = signer.sign(request);
    sealed.headers.emplace_back("expect:");
    curl_slist* list = nullptr;
    for (const std::string& header : sealed.headers) list = curl_slist_append(list, header.c_str());
    headers.reset(list);
    if (!easy) easy.reset(curl_easy_init());
    if (!easy) throw std::bad_alloc();
    curl_easy_reset(easy.get());
    words.front() = '\0';
    set(CURLOPT_URL, sealed.url.c_str());
    set(CURLOPT_HTTPHEADER, list);
    set(CURLOPT_CUSTOMREQUEST, request.method);
    if (std::string_view(request.method) == "HEAD") set(CURLOPT_NOBODY, 1L);
    if (uploads) {
      set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
      set(CURLOPT_POSTFIELDS, request.body.empty() ? "" : request.body.data());
    }
    if (!certificates.empty()) set(CURLOPT_CAINFO, certificates.c_str());
    set(CURLOPT_USERAGENT, "stallmap");
    set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
    set(CURLOPT_PATH_AS_IS, 1L);
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_BUFFERSIZE, 512L << 10);
    set(CURLOPT_CONNECTTIMEOUT, 10L);
    set(CURLOPT_LOW_SPEED_LIMIT, 1L);
    // A store may take minutes to join an upload's parts.
    set(CURLOPT_LOW_SPEED_TIME, std::string_view(request.method) == "POST" ? 600L : 20L);
    set(CURLOPT_ERRORBUFFER, words.data());
    set(CURLOPT_HEADERFUNCTION, on_header);
    set(CURLOPT_HEADERDATA, this);
    set(CURLOPT_WRITEFUNCTION, on_body);
    set(CURLOPT_WRITEDATA, this);
#if LIBCURL_VERSION_NUM >= 0x075000
    // libcurl sends a request again by itself if a kept connection turns out to be broken.
    set(
        CURLOPT_PREREQFUNCTION, +[](void* answer, char*, char*, int, int) {
          return ++static_cast<Exchange::Answer*>(answer)->sendings, 0;
        });
    set(CURLOPT_PREREQDATA, &request.answer);
#endif
    began = base::now();
  }

  void finish(Outcome outcome) {
    Exchange::Answer& answer = std::exchange(exchange, nullptr)->answer;
    answer.outcome = outcome;
    answer.failure = words.data();
    answer.time = base::now() - began;
    curl_easy_getinfo(easy.get(), CURLINFO_NUM_CONNECTS, &answer.connections);
  }

  template <class Value>
  void set(CURLoption option, Value value) const {
    curl_easy_setopt(easy.get(), option, value);
  }

  static std::size_t on_header(char* data, std::size_t /*one*/, std::size_t size, void* self) {
    const Slot& slot = *static_cast<Slot*>(self);
    Exchange::Answer& answer = slot.exchange->answer;
    const std::string_view line(data, size);
    if (line.starts_with("HTTP/")) {
      answer.first_byte = base::now() - slot.began;
    } else if (const std::size_t colon = line.find(':'); colon != std::string_view::npos) {
      answer.headers[base::lower_case(line.substr(0, colon))] = base::trim(line.substr(colon + 1));
    } else {
      curl_easy_getinfo(slot.easy.get(), CURLINFO_RESPONSE_CODE, &answer.status);
    }
    return size;
  }

  static std::size_t on_body(char* data, std::size_t /*one*/, std::size_t size, void* self) {
    Exchange& request = *static_cast<Slot*>(self)->exchange;
    Exchange::Answer& answer = request.answer;
    if (request.into.empty() || answer.status / 100 != 2)
      return answer.text.append(data, size).size() > 16 * base::kMiB ? 0 : size;
    // A store may send its headers before it has any data.
    if (answer.received == 0) answer.first_byte = base::now() - static_cast<Slot*>(self)->began;
    const std::size_t room = std::min(size, request.into.size() - answer.received);
    std::memcpy(request.into.data() + answer.received, data, room);
    answer.received += room;
    return room;
  }

  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy{nullptr, curl_easy_cleanup};
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers{nullptr, curl_slist_free_all};
  std::array<char, CURL_ERROR_SIZE> words{};
  Exchange* exchange = nullptr;
  base::TimePoint began;
};

class CurlConnections final : public Connections {
 public:
  CurlConnections(const Account& account, const std::string& bucket)
      : signer_(account, bucket), certificates_(account.certificates) {
    static const CURLcode kStarted = curl_global_init(CURL_GLOBAL_DEFAULT);
    multi_.reset(curl_multi_init());
    if (kStarted != CURLE_OK || !multi_) throw std::bad_alloc();
    curl_multi_setopt(multi_.get(), CURLMOPT_MAXCONNECTS, static_cast<long>(slots_.size()));
  }

  void run(std::span<Exchange* const> exchanges, const base::Workers::StopFlag& stop) override {
    for (std::size_t next = 0;;) {
      for (Slot& slot : slots_) {
        if (slot.exchange != nullptr || next == exchanges.size() || (stop && next > 0)) continue;
        slot.start(*exchanges[next++], signer_, certificates_);
        curl_multi_add_handle(multi_.get(), slot.easy.get());
      }
      int running = 0;
      curl_multi_perform(multi_.get(), &running);
      const bool freed = collect();
      for (Slot& slot : slots_) {
        if (stop && slot.exchange != nullptr &&
            (slot.exchange != exchanges.front() || slot.exchange->answer.status != 0))
          end(slot, Outcome::stopped);
      }
      const bool idle = std::ranges::all_of(slots_, [](const Slot& slot) { return slot.exchange == nullptr; });
      if (idle && (stop || next == exchanges.size())) return;
      if (!freed) curl_multi_wait(multi_.get(), nullptr, 0, 50, nullptr);
    }
  }

 private:
  bool collect() {
    bool any = false;
    int left = 0;
    while (const CURLMsg* message = curl_multi_info_read(multi_.get(), &left)) {
      Slot& slot =
          *std::ranges::find(slots_, message->easy_handle, [](const Slot& one) { return one.easy.get(); });
      end(slot, outcome_of(message->data.result));  // NOLINT(cppcoreguidelines-pro-type-union-access)
      any = true;
    }
    return any;
  }
  void end(Slot& slot, Outcome outcome) {
    curl_multi_remove_handle(multi_.get(), slot.easy.get());
    slot.finish(outcome);
  }

  Signer signer_;
  std::string certificates_;
  std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi_{nullptr, curl_multi_cleanup};
  std::array<Slot, kRequestsAtOnce> slots_;
};

}  // namespace

std::unique_ptr<Connections> make_connections(const Account& account, const std::string& bucket) {
  return std::make_unique<CurlConnections>(account, bucket);
}

}  // namespace stallmap::data
