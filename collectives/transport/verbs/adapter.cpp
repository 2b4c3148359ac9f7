#include "collectives/transport/verbs/adapter.hpp"

#include <fmt/format.h>
#include <sys/resource.h>

#include <span>

#include "base/error.hpp"
#include "base/shared_library.hpp"
#include "collectives/transport/gid_table.hpp"
#include "device/locality.hpp"

namespace stallmap::transport::verbs {
namespace {

struct Library {
  Library() {
    file.bind(list_devices, "ibv_get_device_list");
    file.bind(free_list, "ibv_free_device_list");
    file.bind(open, "ibv_open_device");
    file.bind(close, "ibv_close_device");
    file.bind(query_port, "ibv_query_port");
    file.bind(query_gid, "ibv_query_gid");
    file.bind(make_domain, "ibv_alloc_pd");
    file.bind(free_domain, "ibv_dealloc_pd");
    file.bind(make_region, "ibv_reg_mr_iova2");
    file.bind(free_region, "ibv_dereg_mr");
    file.bind(make_queue, "ibv_create_cq");
    file.bind(free_queue, "ibv_destroy_cq");
    file.bind(make_pair, "ibv_create_qp");
    file.bind(change_pair, "ibv_modify_qp");
    file.bind(free_pair, "ibv_destroy_qp");
  }

  base::SharedLibrary file{"libibverbs.so.1", "install rdma-core 28 or later, also in the job's container"};
  decltype(ibv_get_device_list)* list_devices{};
  decltype(ibv_free_device_list)* free_list{};
  decltype(ibv_open_device)* open{};
  decltype(ibv_close_device)* close{};
  int (*query_port)(ibv_context*, std::uint8_t, ibv_port_attr*){};
  decltype(ibv_query_gid)* query_gid{};
  decltype(ibv_alloc_pd)* make_domain{};
  decltype(ibv_dealloc_pd)* free_domain{};
  decltype(ibv_reg_mr_iova2)* make_region{};
  decltype(ibv_dereg_mr)* free_region{};
  decltype(ibv_create_cq)* make_queue{};
  decltype(ibv_destroy_cq)* free_queue{};
  decltype(ibv_create_qp)* make_pair{};
  decltype(ibv_modify_qp)* change_pair{};
  decltype(ibv_destroy_qp)* free_pair{};
  /// Null before rdma-core 34.
  ibv_mr* (*make_dma_buf_region)(ibv_pd*, std::uint64_t, std::size_t, std::uint64_t, int, int) =
      file.find<ibv_mr*(ibv_pd*, std::uint64_t, std::size_t, std::uint64_t, int, int)>("ibv_reg_dmabuf_mr");
};

const Library& library() {
  static const Library loaded;
  return loaded;
}

[[noreturn]] void refuse(const char* what, const char* cure = "") {
  throw base::MeasurementError(
      fmt::format("{} ({}){}{}", what, base::errno_text(errno), *cure != 0 ? "; " : "", cure));
}

}  // namespace

Adapter::Adapter(const VerbsPort& port, device::Device* gpu) : port_(static_cast<std::uint8_t>(port.port)) {
  if (rlimit locked{}; ::getrlimit(RLIMIT_MEMLOCK, &locked) == 0) {
    // The inventory reports the limit, and so is taken before this.
    locked.rlim_cur = locked.rlim_max;
    ::setrlimit(RLIMIT_MEMLOCK, &locked);
  }
  open(port);
  find_address(port);
  register_memory(port, gpu);
  // Twice what can be due, since a meeting that was given up can leave completions behind.
  queue_ = {library().make_queue(context_.get(), 2 * kMostQueuePairs * (kSendDepth + kReceiveDepth), nullptr,
                                 nullptr, 0),
            library().free_queue};
  if (!queue_ || !make_queue_pair()) refuse("it gives no reliable connections");
}

void Adapter::open(const VerbsPort& port) {
  int count = 0;
  const std::unique_ptr<ibv_device*, void (*)(ibv_device**)> all(library().list_devices(&count),
                                                                 library().free_list);
  errno = ENODEV;
  for (ibv_device* device : std::span(all.get(), all ? static_cast<std::size_t>(count) : 0)) {
    if (port.device == static_cast<const char*>(device->name))
      context_ = {library().open(device), library().close};
  }
  if (!context_)
    refuse("verbs cannot open it",
           "the job needs /dev/infiniband, and rdma-core's provider for the card (ibverbs-providers)");
  domain_ = {library().make_domain(context_.get()), library().free_domain};
  if (!domain_) refuse("it gives no protection domain");
}

void Adapter::find_address(const VerbsPort& port) {
  ibv_port_attr state{};
  if ((errno = library().query_port(context_.get(), port_, &state)) != 0) refuse("its state cannot be read");
  const bool roce = state.link_layer == IBV_LINK_LAYER_ETHERNET;
  routed_ = roce || (state.flags & IBV_QPF_GRH_REQUIRED) != 0;
  const std::optional<int> index = roce ? choose_gid(port) : 0;
  if (!index) throw base::MeasurementError("it has no GID; give its interface an IP address");
  gid_index_ = static_cast<std::uint8_t>(*index);
  if (library().query_gid(context_.get(), port_, gid_index_, &address_.gid) != 0)
    refuse("its GID cannot be read");
  pkey_index_ = static_cast<std::uint16_t>(site_number("NCCL_IB_PKEY").value_or(0));
  service_level_ = static_cast<std::uint8_t>(site_number("NCCL_IB_SL").value_or(0));
  // The site's class is the one that its switches keep lossless.
  traffic_class_ = static_cast<std::uint8_t>(site_number("NCCL_IB_TC").value_or(0));
  address_.lid = state.lid;
  address_.mtu = state.active_mtu;
  how_ = roce ? fmt::format("GID {}", *index) : fmt::format("LID {}", state.lid);
}

void Adapter::register_memory(const VerbsPort& port, device::Device* gpu) {
  // Without relaxed ordering, some CPUs take writes at a fraction of the NIC's rate.
  constexpr unsigned kAccess = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_RELAXED_ORDERING;
  std::shared_ptr<device::Memory> on_gpu;
  if (gpu != nullptr) {
    on_gpu = gpu->allocate(2 * kHalf);
    memory_ = {on_gpu, on_gpu->data()};
  } else {
    memory_ = device::allocate_near(2 * kHalf, port.numa_node).region.start;
    most_inline_ = 16;
  }
  const auto start = reinterpret_cast<std::uint64_t>(memory_.get());
  if (on_gpu && library().make_dma_buf_region != nullptr) {
    if (const base::FileDescriptor file(on_gpu->export_dma_buf()); file.valid())
      region_ = {library().make_dma_buf_region(domain_.get(), 0, 2 * kHalf, start, file.get(), kAccess),
                 library().free_region};
  }
  if (on_gpu) how_ += region_ ? ", dma-buf" : ", peer memory";
  if (!region_)
    region_ = {library().make_region(domain_.get(), memory_.get(), 2 * kHalf, start, kAccess),
               library().free_region};
  if (!region_ && on_gpu)
    refuse("it cannot reach GPU memory",
           "GPUDirect RDMA needs dma-buf (NVIDIA's open kernel driver) or the nvidia-peermem module");
  if (!region_) refuse("it cannot register memory", "raise the job's limit on locked memory (ulimit -l)");
  address_.memory = start + kHalf;
  address_.key = region_->rkey;
}

Owned<ibv_qp> Adapter::make_queue_pair() {
  ibv_qp_init_attr wanted{};
  wanted.send_cq = wanted.recv_cq = queue_.get();
  wanted.cap = {kSendDepth, kReceiveDepth, 1, 1, most_inline_};
  wanted.qp_type = IBV_QPT_RC;
  wanted.sq_sig_all = 1;
  Owned<ibv_qp> pair(library().make_pair(domain_.get(), &wanted), library().free_pair);
  // Some NICs take no data inline.
  if (!pair && std::exchange(most_inline_, 0) > 0) return make_queue_pair();
  ibv_qp_attr state{};
  state.qp_state = IBV_QPS_INIT;
  state.pkey_index = pkey_index_;
  state.port_num = port_;
  state.qp_access_flags = IBV_ACCESS_REMOTE_WRITE;
  if (pair && library().change_pair(pair.get(), &state,
                                    IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS) != 0)
    pair.reset();
  return pair;
}

bool Adapter::connect(ibv_qp* pair, const Address& partner, std::uint32_t partners_number) const {
  ibv_qp_attr state{};
  state.qp_state = IBV_QPS_RTR;
  state.path_mtu = std::min(address_.mtu, partner.mtu);
  state.dest_qp_num = partners_number;
  state.max_dest_rd_atomic = 1;
  state.min_rnr_timer = 12;  // 0.64 ms
  ibv_ah_attr& way = state.ah_attr;
  way.dlid = partner.lid;
  way.sl = service_level_;
  way.port_num = port_;
  way.is_global = routed_ || partner.gid.global.subnet_prefix != address_.gid.global.subnet_prefix ? 1 : 0;
  way.grh.dgid = partner.gid;
  way.grh.sgid_index = gid_index_;
  way.grh.hop_limit = 255;
  way.grh.traffic_class = traffic_class_;
  if (library().change_pair(pair, &state,
                            IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                                IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER) != 0)
    return false;
  state.qp_state = IBV_QPS_RTS;
  state.timeout = 17;  // 0.54 s
  state.retry_cnt = 7;
  state.rnr_retry = 7;  // without end
  state.max_rd_atomic = 1;
  return library().change_pair(pair, &state,
                               IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                                   IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC) == 0;
}

bool Adapter::post_write(ibv_qp* pair, std::uint64_t id, const Address& partner, std::uint32_t size) const {
  ibv_sge from{reinterpret_cast<std::uint64_t>(memory_.get()), size, region_->lkey};
  ibv_send_wr request{};
  request.wr_id = id;
  request.sg_list = &from;
  request.num_sge = 1;
  request.opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
  request.send_flags = size <= most_inline_ ? unsigned{IBV_SEND_INLINE} : 0U;
  request.imm_data = htonl(size);
  request.wr.rdma.remote_addr = partner.memory;
  request.wr.rdma.rkey = partner.key;
  ibv_send_wr* refused = nullptr;
  return ibv_post_send(pair, &request, &refused) == 0;
}

bool Adapter::post_receive(ibv_qp* pair, std::uint64_t id) {
  ibv_recv_wr request{};
  request.wr_id = id;
  ibv_recv_wr* refused = nullptr;
  return ibv_post_recv(pair, &request, &refused) == 0;
}

}  // namespace stallmap::transport::verbs
