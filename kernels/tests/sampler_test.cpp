// The sampler against the Python geometry. Without THENAR_ON_GPU, its source runs on the CPU.
#include "cases.h"

int main(int, char** arguments) {
    return run_cases(arguments[1], true, [](const thenar::Sampling& job, thenar::Type in, thenar::Type out) {
        return thenar::launch_sampler(job, in, out, nullptr);
    });
}
