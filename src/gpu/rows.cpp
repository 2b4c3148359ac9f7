#include "gpu/rows.hpp"

namespace stallmap::gpu {

std::vector<record::Field<GpuSpecRow>> GpuSpecRow::fields() {
  using Row = GpuSpecRow;
  return {
      {"rank", "", "MPI rank", &Row::rank},
      {"visible_gpus", "count", "GPUs that the rank could have used", &Row::visible_gpus},
      {"architecture", "", "Compute capability, as in sm_90", &Row::architecture},
      {"sms", "count", "Streaming multiprocessors", &Row::sms},
      {"threads_per_sm", "count", "Threads that one multiprocessor can hold", &Row::threads_per_sm},
      {"memory_bytes", "bytes", "GPU memory", &Row::memory_bytes},
      {"free_bytes", "bytes", "GPU memory that was free at the start", &Row::free_bytes},
      {"l2_bytes", "bytes", "Size of the L2 cache", &Row::l2_bytes},
      {"bus_bits", "bits", "Width of the memory bus; 0 if unknown", &Row::bus_bits},
      {"sm_clock_hz", "Hz", "Highest SM clock", &Row::sm_clock_hz},
      {"memory_clock_hz", "Hz", "Highest memory clock", &Row::memory_clock_hz},
      {"pages_on_demand", "", "1 if managed memory can migrate page by page", &Row::pages_on_demand},
  };
}

std::vector<record::Field<GpuSampleRow>> GpuSampleRow::fields() {
  using Row = GpuSampleRow;
  return {
      {"rank", "", "MPI rank", &Row::rank},
      {"test", "", "The test's name", &Row::test},
      {"parameter", "", "The test's size, or the swept value; the probe's attribute 'parameter' says which",
       &Row::parameter},
      {"launches", "count", "Launches that were timed together", &Row::launches},
      {"work", "", "Bytes moved by those launches, or for a matrix test their floating-point operations",
       &Row::work},
      {"seconds", "s", "Their time, by CUDA events", &Row::seconds},
  };
}

std::vector<record::Field<HostStreamRow>> HostStreamRow::fields() {
  using Row = HostStreamRow;
  return {
      {"rank", "", "MPI rank", &Row::rank},
      {"numa_node", "", "Where the threads ran and their memory lay", &Row::numa_node},
      {"test", "", "The STREAM test: copy, scale, add or triad", &Row::test},
      {"threads", "count", "Threads, one for each of the rank's CPUs on that NUMA node", &Row::threads},
      {"array_bytes", "bytes", "Size of each of the three arrays, summed over the threads", &Row::array_bytes},
      {"bytes_per_s", "bytes/s", "Bytes read and written, as STREAM counts them", &Row::bytes_per_s},
  };
}

std::vector<record::Field<GpuResultRow>> GpuResultRow::fields() {
  using Row = GpuResultRow;
  return {
      {"host", "", "Host name", &Row::host},
      {"device", "", "The GPU's UUID, or numaN for host memory", &Row::device},
      {"model", "", "GPU model, or CPU model and threads; only like ones are compared", &Row::model},
      {"probe", "", "The probe that the result is from", &Row::probe},
      {"test", "", "The test's name", &Row::test},
      {"parameter", "", "The test's size, or the swept value", &Row::parameter},
      {"value", "", "The median rate; for a sustained matrix test, the rate over its second half", &Row::value},
      {"units", "", "bytes/s or FLOP/s", &Row::units},
      {"peak", "", "The hardware's theoretical rate; NaN if unknown", &Row::peak},
      {"fleet_median", "", "The median over all devices of this model; of two middle values, the higher",
       &Row::fleet_median},
  };
}

std::vector<record::Field<RooflineRow>> RooflineRow::fields() {
  using Row = RooflineRow;
  return {
      {"model", "", "GPU model", &Row::model},
      {"precision", "", "fp64, fp32, tf32, bf16 or fp8", &Row::precision},
      {"flops_per_s", "FLOP/s", "Sustained rate of matrix products", &Row::flops_per_s},
      {"bytes_per_s", "bytes/s", "Memory bandwidth, by STREAM triad", &Row::bytes_per_s},
      {"ridge_flops_per_byte", "FLOP/byte",
       "Work with fewer operations for each byte than this is bound by memory", &Row::ridge_flops_per_byte},
      {"step_flops_per_byte", "FLOP/byte", "The workload's operations for each byte; NaN unless it gives both",
       &Row::step_flops_per_byte},
      {"step_bound", "", "What bounds the workload's step: memory or compute", &Row::step_bound},
      {"least_step_seconds", "s", "The shortest time that the workload's step can take",
       &Row::least_step_seconds},
  };
}

}  // namespace stallmap::gpu
