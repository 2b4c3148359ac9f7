// With LD_PRELOAD, makes the end of Open MPI take eight seconds, as it can in a large job.
#include <unistd.h>

int PMPI_Finalize(void);

int MPI_Finalize(void) {
  sleep(8);
  return PMPI_Finalize();
}
