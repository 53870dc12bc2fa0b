struct Streamlining : ::Halide::Internal::IRMutator {
    #include "aliases.h"

    struct Kernel : ::Halide::Internal::IRMutator {
        using IRMutator::mutate, IRMutator::visit;

        #include "polynomials.h"

        #include "samples.h"

        #include "interior.h"

        #include "indices.h"

        #include "words.h"

        #include "arithmetic.h"

        #include "atomics.h"

        #include "body.h"

        #include "versions.h"
    };

    #include "pass.h"
};
