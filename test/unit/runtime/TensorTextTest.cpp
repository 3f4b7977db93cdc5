#include "TestSupport.h"
#include "pumice/Tools/Difference.h"
#include "pumice/Tools/Literal.h"
#include "pumice/Tools/Npy.h"

#include <cmath>

using namespace pumice;
using namespace pumice::test;
using namespace std::string_literals;

static std::string reprint(std::string_view literal) {
  return printLiteral(must(parseLiteral(literal)).view());
}

TEST(Literal, PrintsWhatItReads) {
  for (const char *literal :
       {"2x2xf32=1 -2.5 0.1 1e+30", "f64=0.1",
        "0x3xf16=", "3xf16=65504 nan -inf", "2xbf16=-0 3.1406", "2xbool=1 0",
        "2xi8=-128 127", "u16=65535", "i64=-9223372036854775807",
        "u64=18446744073709551615"})
    EXPECT_EQ(reprint(literal), literal);
  EXPECT_EQ(reprint("2x2xi32=[1, +2] [3,\n4]"), "2x2xi32=1 2 3 4");
  EXPECT_EQ(reprint("3xbool=true"), "3xbool=1 1 1");
  EXPECT_EQ(reprint("2xbf16=257 259"), "2xbf16=256 260");
  EXPECT_EQ(printLiteral(must(parseLiteral("5xu8=7")).view(), 2),
            "5xu8=7 7 ... (3 more)");
}

TEST(Literal, RefusesWhatItCannotHold) {
  const std::pair<const char *, const char *> cases[] = {
      {"x.npy", "expected @file.npy"},
      {"2xfloat=1", "'float' is not an element type"},
      {"-1xf32=1", "'-1' is not a size"},
      {"3xf32=1 2", "takes 3 values, not 2"},
      {"f32=", "takes 1 values, not 0"},
      {"f32=1.5x", "'1.5x' is not a value of type f32"},
      {"f16=70000", "not a value"},
      {"i32=1.5", "not a value"},
      {"u8=256", "not a value"},
      {"u8=-1", "not a value"},
      {"bool=2", "not a value"},
      {"4294967296x4294967296xf32=1", "larger than the limit"}};
  for (auto [literal, message] : cases)
    EXPECT_TRUE(failsWith(parseLiteral(literal), message)) << literal;
}

static std::string npy(const std::string &dtype, const std::string &order,
                       const std::string &shape, const std::string &data,
                       char version = 1) {
  std::string header =
      concat("{'descr': '", dtype, "', 'fortran_order': ", order,
             ", 'shape': ", shape, ", }  \n");
  std::string length(version == 1 ? 2 : 4, '\0');
  length[0] = static_cast<char>(header.size());
  return concat("\x93NUMPY", version, '\0', length, header, data);
}

static std::string read(const std::string &file) {
  return printLiteral(must(parseNpy(bytesOf(file))).view());
}

TEST(Npy, ReadsEveryLayout) {
  for (char version : {'\1', '\2', '\3'})
    EXPECT_EQ(read(npy("<i2", "False", "(2,)", "\1\0\0\1"s, version)),
              "2xi16=1 256");
  EXPECT_EQ(read(npy(">f4", "False", "()", "\x3f\xc0\0\0"s)), "f32=1.5");
  EXPECT_EQ(read(npy("<V2", "False", "(1L,)", "\xc0\x3f")), "1xbf16=1.5");
  EXPECT_EQ(read(npy("|V2", "False", "(1,)", "\xc0\x3f")), "1xbf16=1.5");
  EXPECT_EQ(read(npy("<f8", "True", "(0, 3)", "")), "0x3xf64=");
  EXPECT_EQ(
      read(npy("|u1", "True", "(2, 3, 2)", "\0\6\2\10\4\12\1\7\3\11\5\13"s)),
      "2x3x2xu8=0 1 2 3 4 5 6 7 8 9 10 11");
  EXPECT_EQ(read(npy(">u2", "True", "(2, 2)", "\0\1\0\3\0\2\0\4"s)),
            "2x2xu16=1 2 3 4");
}

TEST(Npy, ReadsWhatItWrites) {
  for (ElementType type : format::EnumValuesElementType()) {
    for (const std::vector<int64_t> &shape :
         {std::vector<int64_t>{}, {3}, {2, 0}, {2, 3}}) {
      HostTensor tensor = must(HostTensor::random(type, shape, 1));
      std::string file = npyHeader(tensor.view());
      EXPECT_EQ(file.size() % 64, 0U);
      for (std::byte byte : tensor.data)
        file += static_cast<char>(byte);
      EXPECT_EQ(read(file), printLiteral(tensor.view()));
    }
  }
}

TEST(Npy, RefusesWhatItWouldMisread) {
  std::string good = npy("<i2", "False", "(2,)", "abcd");
  for (size_t size = 6; size < good.size(); ++size)
    EXPECT_TRUE(failsWith(parseNpy(bytesOf(good).first(size)), "truncated"));
  const std::pair<std::string, const char *> cases[] = {
      {"PK\3\4", "not a .npy file"},
      {good + 'e', "too long"},
      {npy("<i2", "False", "(2,)", "abcd", 4), "found 4"},
      {npy("<c8", "False", "()", "12345678"), "'<c8' is not supported"},
      {npy("|O", "False", "()", ""), "'|O' is not supported"},
      {npy("<i2", "0", "()", "ab"), "does not describe"},
      {npy("<i2", "False", "(1 1)", "ab"), "does not describe"},
      {npy("<i2", "False", "(99999999999999999999,)", ""), "does not describe"},
      {npy("<i2", "False", "(-1, -1)", "ab"), "negative"},
      {npy("<i2", "False", "(4294967296, 4294967296)", ""), "limit"}};
  for (const auto &[file, message] : cases)
    EXPECT_TRUE(failsWith(parseNpy(bytesOf(file)), message)) << message;
}

static Result<double> compare(const char *found, const char *expected,
                              double tolerance = 0.1) {
  return compareTensors(must(parseLiteral(found)).view(),
                        must(parseLiteral(expected)).view(), tolerance);
}

TEST(Compare, MeasuresRelativeL2) {
  EXPECT_DOUBLE_EQ(must(compare("2xf16=3 4.25", "2xf64=3 4")), 0.05);
  EXPECT_DOUBLE_EQ(must(compare("f32=0.0625", "f32=0")), 0.0625);
  EXPECT_EQ(must(compare("0xf32=", "0xf32=")), 0);
  EXPECT_TRUE(failsWith(compare("2x2xf32=0 3 5 0", "2x2xf32=0 3 4 0"),
                        "is 0.2, over 0.1; at [1, 0] expected 4, found 5"));
  EXPECT_TRUE(failsWith(compare("f64=2e300", "f64=1e300"), "is 1, over"));
  EXPECT_TRUE(failsWith(compare("2xf32=1", "1x2xf32=1"), "expected 1x2xf32"));
}

TEST(Compare, SpecialValuesAndIntegersMatchExactly) {
  EXPECT_TRUE(compare("3xf32=nan inf 1", "3xf32=nan inf 1"));
  EXPECT_TRUE(failsWith(compare("2xf32=nan 1", "2xf32=1 nan"), "found nan"));
  EXPECT_TRUE(failsWith(compare("f32=1", "f32=nan"), "expected nan"));
  EXPECT_TRUE(failsWith(compare("f32=inf", "f32=-inf"), "expected -inf"));
  EXPECT_TRUE(failsWith(
      compare("2xi64=9007199254740993", "2xi64=9007199254740992"), "at [0]"));
  EXPECT_TRUE(failsWith(compare("i32=1", "f32=1"), "found i32"));
}

TEST(Random, FloatsAreSeededAndAboutUnitNormal) {
  auto make = [](uint64_t seed) {
    return must(HostTensor::random(ElementType::F32, {10000}, seed));
  };
  HostTensor tensor = make(1);
  EXPECT_EQ(tensor.data, make(1).data);
  EXPECT_NE(tensor.data, make(2).data);
  double sum = 0, squares = 0;
  for (double value :
       std::span(reinterpret_cast<const float *>(tensor.data.data()), 10000)) {
    ASSERT_NE(value, 0);
    sum += value;
    squares += value * value;
  }
  EXPECT_NEAR(sum / 10000, 0, 0.05);
  EXPECT_NEAR(squares / 10000, 1, 0.05);
}
