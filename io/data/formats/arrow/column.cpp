#include "io/data/formats/arrow/column.hpp"

#include <arrow/extension_type.h>
#include <arrow/scalar.h>
#include <arrow/type_traits.h>
#include <arrow/util/float16.h>

#include <stdexcept>

// Types nest, and Arrow limits how deeply.
// NOLINTBEGIN(misc-no-recursion)
namespace stallmap::data::part {
namespace {

using Type = arrow::Type;

void require_within(std::int64_t begin, std::int64_t end, std::int64_t size) {
  if (begin < 0 || end < begin || end > size) throw std::out_of_range("an offset");
}

template <class Array>
std::string_view checked_view(const Array& array, std::int64_t row) {
  require_within(array.value_offset(row), array.value_offset(row + 1),
                 array.value_data() ? array.value_data()->size() : 0);
  return array.GetView(row);
}

}  // namespace

Column::Column(const std::shared_ptr<arrow::Array>& array) : array_(array) {
  while (array_->type_id() == Type::EXTENSION) array_ = as<arrow::ExtensionArray>().storage();
  const Type::type type = array_->type_id();
  if (arrow::is_binary_view_like(type) && !array_->ValidateFull().ok()) throw std::out_of_range("a view");
  if (arrow::is_string(type) || type == Type::STRING_VIEW) {
    kind_ = Kind::text;
  } else if (arrow::is_binary(type) || type == Type::BINARY_VIEW || type == Type::FIXED_SIZE_BINARY) {
    kind_ = Kind::blob;
  } else if (arrow::is_list_like(type)) {
    kind_ = Kind::list;
    children_.emplace_back(arrow::MakeArray(array_->data()->child_data.at(0)));
  } else if (type == Type::DICTIONARY) {
    kind_ = Kind::coded;
    children_.emplace_back(as<arrow::DictionaryArray>().dictionary());
  } else if (type == Type::STRUCT) {
    kind_ = Kind::record;
    for (const std::shared_ptr<arrow::Array>& field : as<arrow::StructArray>().fields()) {
      if (children_.emplace_back(field).kind_ != Kind::plain) offering_.push_back(children_.size() - 1);
    }
    if (offering_.empty() && !children_.empty()) offering_.push_back(0);
  }
}

std::string_view Column::bytes(std::int64_t row) const {
  const Type::type type = array_->type_id();
  if (arrow::is_binary_like(type)) return checked_view(as<arrow::BinaryArray>(), row);
  if (arrow::is_large_binary_like(type)) return checked_view(as<arrow::LargeBinaryArray>(), row);
  return type == Type::FIXED_SIZE_BINARY ? as<arrow::FixedSizeBinaryArray>().GetView(row)
                                         : as<arrow::BinaryViewArray>().GetView(row);
}

std::pair<std::int64_t, std::int64_t> Column::extent(std::int64_t row) const {
  const auto of = [&](const auto& list) {
    return std::pair<std::int64_t, std::int64_t>(list.value_offset(row), list.value_offset(row + 1));
  };
  const auto rows = array_->type_id() == Type::LARGE_LIST        ? of(as<arrow::LargeListArray>())
                    : array_->type_id() == Type::FIXED_SIZE_LIST ? of(as<arrow::FixedSizeListArray>())
                                                                 : of(as<arrow::ListArray>());
  require_within(rows.first, rows.second, children_.front().array_->length());
  return rows;
}

std::int64_t Column::code(std::int64_t row) const {
  const std::int64_t index = as<arrow::DictionaryArray>().GetValueIndex(row);
  require_within(0, index, children_.front().array_->length() - 1);
  return index;
}

void Column::offer(std::int64_t row, Payload& payload) const {
  if (array_->IsNull(row)) return;
  if (kind_ == Kind::blob || kind_ == Kind::text) {
    payload.offer(bytes(row));
  } else if (kind_ == Kind::list) {
    const auto [begin, end] = extent(row);
    children_.front().offer_run(begin, end, payload);
  } else if (kind_ == Kind::coded) {
    children_.front().offer(code(row), payload);
  } else if (kind_ == Kind::record) {
    for (const std::size_t child : offering_) children_[child].offer(row, payload);
  } else {
    offer_run(row, row + 1, payload);
  }
}

void Column::offer_run(std::int64_t begin, std::int64_t end, Payload& payload) const {
  if (begin == end) return;
  if (kind_ == Kind::list) {
    children_.front().offer_run(extent(begin).first, std::max(extent(end - 1).second, extent(begin).first),
                                payload);
  } else if (kind_ != Kind::plain) {
    for (std::int64_t row = begin; row < end; ++row) offer(row, payload);
  } else if (const std::int64_t width = array_->type()->byte_width(); width > 0) {
    payload.offer({array_->data()->GetValues<char>(1, (array_->offset() + begin) * width),
                   static_cast<std::size_t>((end - begin) * width)});
  }
}

void Column::pickle(std::int64_t row, Pickler& out) const {
  if (array_->IsNull(row)) {
    out.none();
  } else if (kind_ == Kind::blob) {
    out.bytes(bytes(row));
  } else if (kind_ == Kind::text) {
    out.text(bytes(row));
  } else if (kind_ == Kind::list) {
    out.begin_list();
    for (auto [item, end] = extent(row); item < end; ++item) children_.front().pickle(item, out);
    out.end_list();
  } else if (kind_ == Kind::coded) {
    children_.front().pickle(code(row), out);
  } else if (kind_ == Kind::record) {
    out.begin_dict();
    for (std::size_t child = 0; child < children_.size(); ++child) {
      out.text(array_->type()->field(static_cast<int>(child))->name());
      children_[child].pickle(row, out);
    }
    out.end_dict();
  } else {
    pickle_plain(row, out);
  }
}

void Column::pickle_plain(std::int64_t row, Pickler& out) const {
  switch (array_->type_id()) {
    case Type::BOOL:
      return out.boolean(as<arrow::BooleanArray>().Value(row));
    case Type::INT8:
      return out.integer(as<arrow::Int8Array>().Value(row));
    case Type::INT16:
      return out.integer(as<arrow::Int16Array>().Value(row));
    case Type::INT32:
      return out.integer(as<arrow::Int32Array>().Value(row));
    case Type::INT64:
      return out.integer(as<arrow::Int64Array>().Value(row));
    case Type::UINT8:
      return out.integer(as<arrow::UInt8Array>().Value(row));
    case Type::UINT16:
      return out.integer(as<arrow::UInt16Array>().Value(row));
    case Type::UINT32:
      return out.integer(as<arrow::UInt32Array>().Value(row));
    case Type::UINT64:
      return out.natural(as<arrow::UInt64Array>().Value(row));
    case Type::HALF_FLOAT:
      return out.real(arrow::util::Float16::FromBits(as<arrow::HalfFloatArray>().Value(row)).ToDouble());
    case Type::FLOAT:
      return out.real(as<arrow::FloatArray>().Value(row));
    case Type::DOUBLE:
      return out.real(as<arrow::DoubleArray>().Value(row));
    default: {
      const auto scalar = array_->GetScalar(row);
      scalar.ok() ? out.text((*scalar)->ToString()) : out.none();
    }
  }
}

}  // namespace stallmap::data::part
// NOLINTEND(misc-no-recursion)
