// The shipped kernel, run against a model of a GPU that gives each busy context a slice in turn.

#include <algorithm>
#include <random>
#include <vector>

struct Model {
  double slice_ns, switch_ns, tenants, duty, burst_ns, batch_ns, tick_ns, gigahertz, launch_ns, seed, kernel_ns;
};

static Model model;
static std::mt19937_64 dice;
static double now, slice_left;

// A tenant has work for a random time with mean burst_ns, and then none for a time that gives the duty cycle.
struct Tenant {
  bool busy;
  double until, since = 0, busy_ns = 0;

  Tenant() : busy(std::bernoulli_distribution(model.duty)(dice)), until(spell()) {}
  double spell() const {
    if (model.duty >= 1) return 1e30;
    return std::exponential_distribution<>(1)(dice) * model.burst_ns * (busy ? 1 : (1 - model.duty) / model.duty);
  }
  bool has_work() {
    while (until <= now) {
      if (busy) busy_ns += until - since;
      since = until, busy = !busy, until += spell();
    }
    return busy;
  }
};

static std::vector<Tenant> tenants;
static const Tenant *resident;  // null for the probe
static double served;

static void begin(const Model *given) {
  model = *given;
  dice.seed(model.seed);
  now = served = 0, resident = nullptr, slice_left = model.slice_ns - model.launch_ns;
  tenants.clear();
  tenants.resize(model.tenants);
}

static void serve_tenants() {
  for (Tenant &tenant : tenants) {
    if (!tenant.has_work()) continue;
    // A tenant that waits for the host after each kernel gives up the rest of its slice.
    const double turn = std::min({model.slice_ns, model.kernel_ns, tenant.until - now});
    now += turn + (resident == &tenant ? 0 : model.switch_ns);
    served += turn, resident = &tenant;
  }
}

static unsigned long long read_clock(float &) {
  now += model.batch_ns;
  if ((slice_left -= model.batch_ns) <= 0) {
    serve_tenants();
    if (resident) now += model.switch_ns;
    resident = nullptr, slice_left = model.slice_ns;
  }
  return 1000000007 + (unsigned long long)(now / model.tick_ns) * model.tick_ns;
}

// The cycle counter goes on counting while other contexts run.
static unsigned long long read_cycles() { return now * model.gigahertz; }

#define __global__
#include "spin.cu"

extern "C" void launch(const Model *given, u64 *out, const u64 *arguments) {
  begin(given);
  spin(out, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4], arguments[5]);
}

// With no probe: the time for which the tenants had work, over the time in which that work ran.
extern "C" double true_slowdown(const Model *given, double horizon_ns) {
  begin(given);
  while (now < horizon_ns) {
    const double before = now;
    serve_tenants();
    if (now == before) now += 20000;
  }
  double wanted = 0;
  for (Tenant &tenant : tenants) wanted += (tenant.has_work() ? now - tenant.since : 0) + tenant.busy_ns;
  return served ? wanted / served : 1;
}
