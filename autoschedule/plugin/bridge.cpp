// Registers "Autoschedule" with Halide. It decides nothing: it hands the pipeline to serve.py in a
// temporary folder, and gives the live Funcs the directives that come back (see wire.py).

#include "../rewrite/rewriter.h"
#include "Halide.h"

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <sstream>

#include <dlfcn.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __APPLE__
#include <crt_externs.h>
#define environ (*_NSGetEnviron())
#endif

namespace {

using namespace Halide;
using Parameters = std::map<std::string, Parameter>;
namespace fs = std::filesystem;

struct TemporaryFolder {
    fs::path path;

    TemporaryFolder() {
        std::string name = (fs::temp_directory_path() / "autoschedule-XXXXXX").string();
        _halide_user_assert(mkdtemp(name.data()))
            << "autoschedule: cannot make " << name << "; set TMPDIR to a writable folder\n";
        path = name;
    }

    ~TemporaryFolder() {
        std::error_code ignored;
        fs::remove_all(path, ignored);
    }
};

std::string read_file(const fs::path &path) {
    std::ostringstream text;
    text << std::ifstream(path).rdbuf();
    return text.str();
}

std::string json_string(const std::string &text) {
    std::ostringstream out;
    for (unsigned char c : text) {
        if (c < ' ' || c == '"' || c == '\\') {
            out << "\\u" << std::hex << std::setw(4) << std::setfill('0') << int(c);
        } else {
            out << c;
        }
    }
    return '"' + out.str() + '"';
}

void append(std::string &list, const std::string &item) {
    list += (list.empty() ? "" : ",") + item;
}

// A serialized pipeline lacks its inputs' constraints and estimates, so they travel as the values
// of a Func of their own, beside keys that say which setter of which Parameter takes each.
struct Settings {
    std::vector<Expr> values;
    std::string keys, alignments, shapes;

    void add(const Parameter &p, const std::string &setter, const Expr &value, int dim = -1) {
        if (value.defined()) {
            values.push_back(value);
            append(keys, "[" + json_string(p.name()) + "," + json_string(setter) + "," +
                             (dim < 0 ? "null" : std::to_string(dim)) + "]");
        }
    }

    // Of two values for one setter the later holds, so the weaker evidence goes first.
    void add(const Parameter &p) {
        if (p.is_buffer()) {
            append(alignments, json_string(p.name()) + ":" + std::to_string(p.host_alignment()));
            append(shapes, json_string(p.name()) + ":[]");
            for (int d = 0; d < p.dimensions(); d++) {
                if (p.buffer().defined() && p.buffer().dim(d).extent() > 0) {
                    add(p, "min_constraint_estimate", p.buffer().dim(d).min(), d);
                    add(p, "extent_constraint_estimate", p.buffer().dim(d).extent(), d);
                }
                add(p, "min_constraint_estimate", p.min_constraint_estimate(d), d);
                add(p, "extent_constraint_estimate", p.extent_constraint_estimate(d), d);
                add(p, "min_constraint", p.min_constraint(d), d);
                add(p, "extent_constraint", p.extent_constraint(d), d);
                add(p, "stride_constraint", p.stride_constraint(d), d);
            }
        } else if (!p.type().is_handle()) {
            if (p.has_scalar_value()) {
                add(p, "estimate", p.scalar_expr());
            }
            add(p, "estimate", p.estimate());
            add(p, "default_value", p.default_value());
            add(p, "min_value", p.min_value());
            add(p, "max_value", p.max_value());
        }
    }
};

// Writes what frontend/copies.py restores, and returns the Parameters that the algorithm uses.
Parameters dump(const Pipeline &pipeline, const fs::path &path) {
    std::vector<uint8_t> algorithm, holder;
    Parameters used;
    serialize_pipeline(pipeline, algorithm, used);

    // A constraint may mention a Param that the algorithm does not, so go on until none is new.
    Settings settings;
    Parameters known = used;
    size_t count = 0;
    do {
        count = known.size();
        settings = Settings();
        for (const auto &entry : known) {
            settings.add(entry.second);
        }
        settings.values.emplace_back(0);  // A Tuple cannot be empty.
        Func func("autoschedule_settings");
        func() = Tuple(settings.values);
        Parameters mentioned;
        serialize_pipeline(func, holder, mentioned);
        known.merge(mentioned);
    } while (known.size() != count);

    std::ofstream out(path, std::ios::binary);
    out << "{\"settings\":[" << settings.keys << "],\"alignments\":{" << settings.alignments
        << "},\"shapes\":{" << settings.shapes << "},\"values\":{},\"holder_bytes\":"
        << holder.size() << "}\n";
    for (const auto *bytes : {&holder, &algorithm}) {
        out.write(reinterpret_cast<const char *>(bytes->data()), bytes->size());
    }
    out.close();
    _halide_user_assert(out.good())
        << "autoschedule: cannot write " << path.string() << "; free some space there\n";
    return used;
}

void run_scheduler(const fs::path &folder, const Target &target,
                   const AutoschedulerParams &options) {
    std::vector<std::string> words = {AUTOSCHEDULE_PYTHON, "-P", "-m", "autoschedule.plugin.serve",
                                      folder.string(), target.to_string()};
    for (const auto &[key, value] : options.extra) {
        words.push_back(key + "=" + value);
    }
    std::vector<char *> argv;
    for (std::string &word : words) {
        argv.push_back(word.data());
    }
    argv.push_back(nullptr);

    pid_t child = 0;
    const int error = posix_spawn(&child, argv[0], nullptr, nullptr, argv.data(), environ);
    _halide_user_assert(error == 0)
        << "autoschedule: cannot run " << words[0] << " (" << std::strerror(error)
        << "); run `autoschedule plugin` again, and use the path that it prints\n";
    while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
    }
    _halide_user_assert(!fs::exists(folder / "refusal"))
        << "autoschedule: " << read_file(folder / "refusal") << "\n";
    _halide_user_assert(fs::exists(folder / "directives"))
        << "autoschedule: " << words[0] << " stopped without a schedule; see its output above\n";
}

class Interpreter {
public:
    Expr served;

    Interpreter(const Pipeline &pipeline, const Parameters &parameters) {
        std::vector<Internal::Function> outputs;
        for (const Func &output : pipeline.outputs()) {
            outputs.push_back(output.function());
        }
        // This gives the order of Pipeline::get_func, without its cost for each Func.
        const auto functions = Internal::build_environment(outputs);
        for (const std::string &name : Internal::topological_order(outputs, functions)) {
            funcs.emplace_back(functions.at(name));
        }
        for (const auto &entry : parameters) {
            inputs.push_back(entry.second);
        }
    }

    void run(std::istream &in) {
        for (std::string verb; in >> verb;) {
            if (verb == "loop") {
                declare_loop(in);
            } else if (verb == "fact") {
                declare_fact(in);
            } else if (verb == "estimate") {
                estimate(in);
            } else {
                give(verb, in);
            }
        }
    }

private:
    std::vector<Func> funcs;
    std::vector<Parameter> inputs;
    std::vector<VarOrRVar> loops;
    std::map<int, Expr> conditions;
    std::map<std::pair<std::string, int>, std::vector<Stage>> known_branches;

    template<typename T = int>
    static T next(std::istream &in) {
        T value{};
        in >> value;
        return value;
    }

    template<typename T>
    static std::vector<T> pick(const std::vector<T> &table, std::istream &in) {
        std::vector<T> picked;
        for (int count = next(in); count > 0; count--) {
            picked.push_back(table.at(next(in)));
        }
        return picked;
    }

    void declare_loop(std::istream &in) {
        const auto kind = next<std::string>(in);
        if (kind == "own") {
            const Func func = funcs.at(next(in));
            const int stage = next(in), index = next(in);
            loops.push_back(stage ? VarOrRVar(func.rvars(stage - 1).at(index)) :
                                    VarOrRVar(func.args().at(index)));
        } else {
            std::string name;
            in >> std::quoted(name);
            loops.emplace_back(name, kind == "rvar");
        }
    }

    Parameter owner(std::istream &in) const {
        const bool is_output = next<std::string>(in) == "output";
        const int index = next(in);
        return is_output ? funcs.at(index).output_buffers()[0].parameter() : inputs.at(index);
    }

    // These two functions build the same conditions as codegen/embedded/conditions.py.
    static Expr field(const Parameter &p, const std::string &name, int dim) {
        if (name == "address") {
            const Expr pointer = Internal::Variable::make(UInt(64), p.name() + ".device", p);
            return select(target_has_feature(Target::CUDA), pointer, Expr(uint64_t(1)));
        }
        const std::string suffix = "." + name + "." + std::to_string(dim);
        return p.is_buffer() ? Internal::Variable::make(Int(32), p.name() + suffix, p) :
                               Internal::Variable::make(p.type(), p.name(), p);
    }

    static Expr origin(const Parameter &p) {
        Expr at = field(p, "address", 0);
        for (int d = 0; d < p.dimensions(); d++) {
            const Expr elements = cast<int64_t>(field(p, "min", d)) * field(p, "stride", d);
            at -= cast<uint64_t>(elements * p.type().bytes());
        }
        return at;
    }

    static Expr both(const Expr &earlier, const Expr &term) {
        return earlier.defined() ? earlier && term : term;
    }

    void declare_fact(std::istream &in) {
        Expr &condition = conditions[next(in)];
        const Parameter p = owner(in);
        const auto name = next<std::string>(in);
        const Expr value = field(p, name, next(in));
        const auto relation = next<std::string>(in);
        const Expr number = Internal::make_const(value.type(), next<double>(in));
        Expr fact = relation == "==" ? value == number :
                    relation == ">=" ? value >= number :
                    relation == "<=" ? value <= number :
                                       value % number == 0;
        if (int count = next(in)) {
            const Expr output = origin(owner(in));
            Expr apart;
            while (--count) {
                apart = both(apart, output != origin(owner(in)));
            }
            fact = fact || apart;
        }
        condition = both(condition, fact);
    }

    void estimate(std::istream &in) {
        const bool is_output = next<std::string>(in) == "output";
        const int index = next(in), dim = next(in), count = next(in);
        if (count == 1) {
            Parameter &p = inputs.at(index);
            p.set_estimate(Internal::make_const(p.type(), next<double>(in)));
            return;
        }
        const int min = next(in), extent = next(in);
        if (is_output) {
            funcs.at(index).set_estimate(funcs.at(index).args().at(dim), min, extent);
        } else {
            inputs.at(index).set_min_constraint_estimate(dim, min);
            inputs.at(index).set_extent_constraint_estimate(dim, extent);
        }
    }

    // They are listed before the stage's first directive, since that may add a specialization.
    const std::vector<Stage> &branches(Internal::Function f, int stage) {
        std::vector<Stage> &found = known_branches[{f.name(), stage}];
        const std::function<void(Internal::Definition)> walk = [&](Internal::Definition definition) {
            for (const auto &each : definition.specializations()) {
                if (!each.failure_message.empty()) {
                    return;
                }
                walk(each.definition);
            }
            found.emplace_back(f, definition, stage);
        };
        if (found.empty()) {
            walk(stage ? f.update(stage - 1) : f.definition());
        }
        return found;
    }

    void give(const std::string &verb, std::istream &in) {
        Func func = funcs.at(next(in));
        const int index = next(in), branch = next(in), condition = next(in);
        const std::vector<Func> f = pick(funcs, in);
        const std::vector<VarOrRVar> v = pick(loops, in);
        std::vector<int> n(next(in));
        for (int &number : n) {
            number = next(in);
        }
        const auto stage = [&] {
            Stage whole = index ? func.update(index - 1) : Stage(func);
            if (branch >= 0) {
                whole = branches(func.function(), index).at(branch);
            }
            return condition < 0 ? whole : whole.specialize(conditions.at(condition));
        };

        if (verb == "serve") {
            served = conditions.at(condition);
        } else if (verb == "compute_root") {
            func.compute_root();
        } else if (verb == "compute_at") {
            func.compute_at(LoopLevel(f[0], v[0]));
        } else if (verb == "store_in") {
            func.store_in(MemoryType(n[0]));
        } else if (verb == "bound_storage") {
            func.bound_storage(v[0].var, n[0]);
        } else if (verb == "never_empty") {
            const Var extent(func.name() + "." + v[0].name() + ".extent_realized");
            func.bound_storage(v[0].var, max(extent, 1));
        } else if (verb == "align_storage") {
            func.align_storage(v[0].var, n[0]);
        } else if (verb == "align_bounds") {
            func.align_bounds(v[0].var, n[0], n.size() > 1 ? n[1] : 0);
        } else if (verb == "reorder_storage") {
            std::vector<Var> dims;
            for (const VarOrRVar &dim : v) {
                dims.push_back(dim.var);
            }
            func.reorder_storage(dims);
        } else if (verb == "compute_with") {
            func.compute_with(LoopLevel(f[0], v[0], 0));
        } else if (verb == "in") {
            funcs.push_back(f.empty() ? func.in() : f.size() == 1 ? func.in(f[0]) : func.in(f));
        } else if (verb == "rfactor") {
            std::vector<std::pair<RVar, Var>> preserved;
            for (size_t i = 0; i < v.size(); i += 2) {
                preserved.emplace_back(v[i].rvar, v[i + 1].var);
            }
            funcs.push_back(stage().rfactor(preserved));
        } else {
            give_to_stage(stage(), verb, v, n);
        }
    }

    static void give_to_stage(Stage stage, const std::string &verb,
                              const std::vector<VarOrRVar> &v, const std::vector<int> &n) {
        const TailStrategy tail = n.size() > 1 ? TailStrategy(n[1]) : TailStrategy::Auto;
        if (verb == "split") {
            stage.split(v[0], v[1], v[2], n[0], tail);
        } else if (verb == "fuse") {
            stage.fuse(v[0], v[1], v[2]);
        } else if (verb == "rename") {
            stage.rename(v[0], v[1]);
        } else if (verb == "reorder") {
            stage.reorder(v);
        } else if (verb == "unroll") {
            n.empty() ? stage.unroll(v[0]) : stage.unroll(v[0], n[0], tail);
        } else if (verb == "vectorize") {
            n.empty() ? stage.vectorize(v[0]) : stage.vectorize(v[0], n[0], tail);
        } else if (verb == "gpu_blocks") {
            for (const VarOrRVar &loop : v) {
                stage.gpu_blocks(loop);
            }
        } else if (verb == "gpu_threads") {
            for (const VarOrRVar &loop : v) {
                stage.gpu_threads(loop);
            }
        } else if (verb == "gpu_single_thread") {
            stage.gpu_single_thread();
        } else if (verb == "atomic") {
            stage.atomic(!n.empty() && n[0]);
        } else if (verb == "allow_race_conditions") {
            stage.allow_race_conditions();
        } else if (verb == "partition") {
            stage.partition(v[0], Partition(n[0]));
        } else if (verb == "never_partition_all") {
            stage.never_partition_all();
        } else {
            _halide_user_assert(verb == "unscheduled")
                << "autoschedule: this plugin is older than the package; "
                << "run `autoschedule plugin` again, and use the path that it prints\n";
            stage.unscheduled();
        }
    }
};

// Returns the condition that the schedule serves, if it is a variant.
Expr schedule(const Pipeline &pipeline, const Parameters &parameters, const fs::path &folder,
              const std::string &suffix) {
    const std::string made = rewriting::rewrite(pipeline, read_file(folder / ("rewrites" + suffix)));
    _halide_user_assert(made.find('0') == made.npos)
        << "autoschedule: this plugin is older than the package; "
        << "run `autoschedule plugin` again, and use the path that it prints\n";
    std::ifstream directives(folder / ("directives" + suffix));
    Interpreter interpreter(pipeline, parameters);
    interpreter.run(directives);
    return interpreter.served;
}

// Runs one of Halide's own autoschedulers, whose plugin lies beside the Halide that is in use.
std::string schedule_for_cpu(const Pipeline &pipeline, const Target &target,
                             const std::string &name, const AutoschedulerParams &options) {
    std::string plugin = "autoschedule_";
    for (char letter : name) {
        plugin += char(std::tolower(letter));
    }
    Dl_info halide{};
    if (dladdr(reinterpret_cast<void *>(&load_plugin), &halide)) {
        const auto beside = fs::path(halide.dli_fname).parent_path() / ("lib" + plugin + ".so");
        plugin = fs::exists(beside) ? beside.string() : plugin;
    }
    load_plugin(plugin);
    AutoschedulerParams stock(name);
    for (const auto &[key, value] : options.extra) {
        if (Internal::starts_with(key, "cpu.")) {
            stock.extra[key.substr(4)] = value;
        }
    }
    return pipeline.apply_autoscheduler(target, stock).schedule_source;
}

void autoschedule(const Pipeline &pipeline, const Target &target,
                  const AutoschedulerParams &options, AutoSchedulerResults *results) {
    const TemporaryFolder folder;
    Parameters parameters;
    // The serializer recurses through each Expr, and a long sum is deep.
    Internal::run_with_large_stack([&] { parameters = dump(pipeline, folder.path / "pipeline"); });
    run_scheduler(folder.path, target, options);

    std::vector<std::pair<Pipeline, Expr>> variants;
    for (int n = 1; fs::exists(folder.path / ("directives" + std::to_string(n))); n++) {
        const Pipeline copy = rewriting::Grafter::copy_of(pipeline);
        variants.emplace_back(copy, schedule(copy, parameters, folder.path, std::to_string(n)));
    }
    schedule(pipeline, parameters, folder.path, "");
    for (auto each = variants.rbegin(); each != variants.rend(); each++) {
        rewriting::Grafter::graft(pipeline.outputs(), each->first.outputs(), each->second);
    }
    if (read_file(folder.path / "exits") == "fewer") {
        Pipeline(pipeline).add_custom_lowering_pass(new rewriting::FewerExits);
    }
    if (read_file(folder.path / "passes") == "registers") {
        std::istringstream lines(read_file(folder.path / "sizes"));
        std::map<std::string, std::string> sizes;
        for (std::string name; std::getline(lines, name);) std::getline(lines, sizes[name]);
        rewriting::raise_registers(pipeline, target, sizes);
    }
    if (read_file(folder.path / "passes") == "shaders") rewriting::ShaderMends::add_to(pipeline);
    Pipeline(pipeline).invalidate_cache();
    results->schedule_source = read_file(folder.path / "source");
    if (const std::string name = read_file(folder.path / "cpu"); !name.empty()) {
        results->schedule_source += schedule_for_cpu(pipeline, target, name, options);
    }
}

const bool registered = (Pipeline::add_autoscheduler("Autoschedule", autoschedule), true);

}  // namespace
