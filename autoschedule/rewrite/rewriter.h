// This file gathers every rewrite, and runs those named in the lines that steps.py writes. A
// schedule.h holds only the rewrites that it uses.

#include "Halide.h"

#include <cstdio>
#include <sstream>

namespace rewriting {
namespace {

#include "names.h"
#include "exits.h"
#include "graft.h"
#include "registers.h"
#include "replace.h"
#include "shuffles.h"
#include "staging.h"
#include "true_extrema.h"
#include "wavefronts.h"

#include "../streamlining/streamlining.h"

struct ShaderMends : ir::IRMutator {
#include "../shaders/operations.h"
#include "../shaders/launches.h"
#include "../shaders/shared_sizes.h"
#include "../shaders/branches.h"
#include "../shaders/mends.h"
};

struct Rewriter {
#include "frame.h"
#include "forms.h"
#include "operators.h"
#include "reduction.h"
#include "scatter.h"
#include "stages.h"
#include "walks.h"
#include "runs.h"

#include "areas.h"
#include "bands.h"
#include "bfloat.h"
#include "bit_counts.h"
#include "buckets.h"
#include "buffers.h"
#include "casts.h"
#include "cells.h"
#include "chains.h"
#include "clamps.h"
#include "copies.h"
#include "cublas.h"
#include "depths.h"
#include "digits.h"
#include "domain.h"
#include "edges.h"
#include "exponentials.h"
#include "extrema.h"
#include "factors.h"
#include "firsts.h"
#include "folds.h"
#include "futures.h"
#include "guards.h"
#include "inlines.h"
#include "inverse_roots.h"
#include "keys.h"
#include "lags.h"
#include "lanes.h"
#include "parities.h"
#include "pins.h"
#include "prefixes.h"
#include "products.h"
#include "proofs.h"
#include "ranges.h"
#include "scores.h"
#include "siblings.h"
#include "skews.h"
#include "spellings.h"
#include "stencils.h"
#include "tables.h"
#include "terms.h"
#include "units.h"
#include "winners.h"
};

std::vector<int> counted(std::istream &in) {
    size_t count = 0;
    in >> count;
    std::vector<int> numbers(count);
    for (int &number : numbers) in >> number;
    return numbers;
}

// Returns a 1 for each rewrite that was made, and a 0 for each that does not apply.
std::string rewrite(const Halide::Pipeline &pipeline, const std::string &lines) {
    static const std::map<std::string, bool (*)(const Rewriter::Job &)> kinds = {
        {"areas", Rewriter::areas},
        {"bands", Rewriter::bands},
        {"bfloat", Rewriter::bfloat},
        {"bit_counts", Rewriter::bit_counts},
        {"buckets", Rewriter::buckets},
        {"buffers", Rewriter::buffers},
        {"casts", Rewriter::casts},
        {"cells", Rewriter::cells},
        {"chains", Rewriter::chains},
        {"clamps", Rewriter::clamps},
        {"copies", Rewriter::copies},
        {"cublas", Rewriter::cublas},
        {"depths", Rewriter::depths},
        {"digits", Rewriter::digits},
        {"domain", Rewriter::domain},
        {"edges", Rewriter::edges},
        {"exponentials", Rewriter::exponentials},
        {"extrema", Rewriter::extrema},
        {"factors", Rewriter::factors},
        {"firsts", Rewriter::firsts},
        {"folds", Rewriter::folds},
        {"futures", Rewriter::futures},
        {"guards", Rewriter::guards},
        {"inlines", Rewriter::inlines},
        {"inverse_roots", Rewriter::inverse_roots},
        {"keys", Rewriter::keys},
        {"lags", Rewriter::lags},
        {"lanes", Rewriter::lanes},
        {"parities", Rewriter::parities},
        {"pins", Rewriter::pins},
        {"prefixes", Rewriter::prefixes},
        {"products", Rewriter::products},
        {"proofs", Rewriter::proofs},
        {"ranges", Rewriter::ranges},
        {"runs", Rewriter::runs},
        {"scores", Rewriter::scores},
        {"siblings", Rewriter::siblings},
        {"skews", Rewriter::skews},
        {"spellings", Rewriter::spellings},
        {"stencils", Rewriter::stencils},
        {"tables", Rewriter::tables},
        {"terms", Rewriter::terms},
        {"units", Rewriter::units},
        {"winners", Rewriter::winners},
    };
    Rewriter rewriter(pipeline);
    std::istringstream in(lines);
    std::string made, kind;
    for (int stage = 0; in >> kind >> stage;) {
        const std::vector<int> positions = counted(in), sizes = counted(in);
        if (kind == "replace") {
            set_aside(pipeline);
            made += '1';
            continue;
        }
        made += kinds.count(kind) && rewriter.run(kind, kinds.at(kind), positions, stage, sizes) ? '1' : '0';
    }
    Halide::Pipeline(pipeline).invalidate_cache();
    return made;
}

void raise_registers(Halide::Pipeline pipeline, const Halide::Target &target,
                     const std::map<std::string, std::string> &sizes) {
    pipeline.add_custom_lowering_pass(new TrueExtrema);
    pipeline.add_custom_lowering_pass(new StagedSums);
    pipeline.add_custom_lowering_pass(new ShuffledMerges);
    pipeline.add_custom_lowering_pass(new StepsInBlocks);
    pipeline.add_custom_lowering_pass(new Streamlining(target, {sizes.begin(), sizes.end()}));
    pipeline.add_custom_lowering_pass(new RegisterCaps(target, TrueExtrema::define_in));
}

}  // namespace
}  // namespace rewriting
