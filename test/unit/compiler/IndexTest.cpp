// Random index arithmetic, against the same arithmetic on numbers at every
// point.

#include "pumice/Dialect/Pumice/IR/Index.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinOps.h"

#include <gtest/gtest.h>

#include <numeric>
#include <random>

using namespace mlir;
using namespace mlir::pumice;

namespace {

/// Two variables, the component of a vector of four, and a dimension.
struct Point {
  int64_t x, y, component, size;
};

/// An index, and what it should be at each point.
struct Sample {
  Index index;
  std::vector<int64_t> values;
};

class IndexTest : public testing::Test {
protected:
  IndexTest() {
    for (int64_t x : llvm::seq(12))
      for (int64_t y : llvm::seq(3))
        for (int64_t component : llvm::seq(4))
          for (int64_t size : {4, 8, 12})
            points.push_back({x, y, component, size});
  }

  Dims makeDims() {
    context.loadDialect<PumiceDialect>();
    Builder b(&context);
    module = ModuleOp::create(b.getUnknownLoc());
    module.get()->setAttr(
        PumiceDialect::kDimsAttr,
        b.getArrayAttr(b.getAttr<DimAttr>(b.getStringAttr("n"), 4, 12, 4)));
    return Dims(*module);
  }

  /// As a kernel computes it, with divisions that take no negative number.
  int64_t evaluate(const Index &index, const Point &point) {
    int64_t sum = index.getOffset();
    for (auto [atom, factor] : index.getTerms()) {
      int64_t a = evaluate(atom->lhs, point), b = evaluate(atom->rhs, point);
      switch (atom->kind) {
      case Atom::Kind::Variable:
        sum += factor * (Index(atom) == x ? point.x : point.y);
        break;
      case Atom::Kind::Dimension:
        sum += factor * (point.size / b);
        break;
      case Atom::Kind::Component:
        sum += factor * point.component;
        break;
      case Atom::Kind::Product:
        sum += factor * a * b;
        break;
      case Atom::Kind::Minimum:
        sum += factor * std::min(a, b);
        break;
      default:
        EXPECT_TRUE(a >= 0 && b > 0);
        sum += factor * (atom->kind == Atom::Kind::Quotient ? a / b : a % b);
      }
    }
    return sum;
  }

  Sample leaf(const Index &index) {
    Sample sample{index, {}};
    for (const Point &point : points)
      sample.values.push_back(evaluate(index, point));
    return sample;
  }

  Sample randomSample(int depth) {
    Index numbers[] = {2, 3, 4, 8, 12, 16}, number = numbers[random() % 6];
    if (depth == 0) {
      Index leaves[] = {x, y,      x * 4 + space.getComponent(4),
                        n, number, 0 - number};
      return leaf(leaves[random() % 6]);
    }
    Sample a = randomSample(depth - 1);
    auto with = [&](const Sample &b, auto onIndices, auto onNumbers) {
      a.index = onIndices(a.index, b.index);
      for (auto [left, right] : llvm::zip(a.values, b.values))
        left = onNumbers(left, right);
      return a;
    };
    // Only what is never negative may be divided by a variable.
    bool byVariable = random() % 3 == 0 && std::ranges::min(a.values) >= 0;
    Sample divisor = leaf(byVariable ? n : number);
    switch (random() % 8) {
    case 0:
      return with(randomSample(depth - 1), std::minus(), std::minus());
    case 1:
      return with(randomSample(0), std::multiplies(), std::multiplies());
    case 2:
      return with(divisor, std::divides(),
                  llvm::divideFloorSigned<int64_t, int64_t>);
    case 3:
      return with(divisor, std::modulus(), llvm::mod<int64_t, int64_t>);
    case 4:
      return with(randomSample(depth - 1), minimum, std::ranges::min);
    case 5:
      a.index =
          a.index / divisor.index * divisor.index + a.index % divisor.index;
      return a;
    default:
      return with(randomSample(depth - 1), std::plus(), std::plus());
    }
  }

  MLIRContext context{MLIRContext::Threading::DISABLED};
  OwningOpRef<ModuleOp> module;
  IndexSpace space{makeDims()};
  Index x = space.getVariable({}, 12), y = space.getVariable({}, 3),
        n = space.getSize(getAffineSymbolExpr(0, &context));
  std::vector<Point> points;
  std::mt19937 random{1};
};

} // namespace

TEST_F(IndexTest, SimplifyingKeepsValuesAndClaimsHold) {
  for (int trial = 0; trial < 2000; ++trial) {
    auto [index, values] = randomSample(4);
    Index merged = index.recombine();
    Interval bounds = index.getBounds();
    auto components = llvm::map_to_vector(
        llvm::seq(4U), [&](unsigned i) { return index.atComponent(i); });
    for (auto [point, value] : llvm::zip(points, values)) {
      ASSERT_EQ(evaluate(index, point), value) << trial;
      ASSERT_EQ(evaluate(merged, point), value) << trial;
      ASSERT_EQ(evaluate(components[point.component], point), value) << trial;
      ASSERT_TRUE(bounds.min <= value && value <= bounds.max) << trial;
      ASSERT_EQ(std::gcd(value, index.getDivisor()), index.getDivisor())
          << trial;
    }
  }
}

TEST_F(IndexTest, ASizeMayDivideANegativeNumberByADimension) {
  AffineExpr size = getAffineSymbolExpr(0, &context), below = size * size - 70;
  for (const Point &point : points) {
    int64_t dividend = point.size * point.size - 70;
    EXPECT_EQ(evaluate(space.getSize(below.floorDiv(size)), point),
              llvm::divideFloorSigned(dividend, point.size));
    EXPECT_EQ(evaluate(space.getSize(below.ceilDiv(size)), point),
              llvm::divideCeilSigned(dividend, point.size));
    EXPECT_EQ(evaluate(space.getSize(below % size), point),
              llvm::mod(dividend, point.size));
  }
}
