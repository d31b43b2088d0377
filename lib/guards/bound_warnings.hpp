// What the user should hear of a bound that holds, but does harm. Messages do not name the array.
#pragma once

#include "guards/profile.hpp"

namespace cubelet {

// Of a bound that is wider than the whole range, or than that of some levels. Empty if it is not.
std::string erasure_warning(const Declared& declared, Element element, const Dims& shape,
                            const Guarantee& guarantee, const Profile& profile);

// Of sentinels, which `option` would declare. Empty if there are none.
std::string sentinel_warning(Type type, const Profile& profile, const char* option);

// Of data that had lost something before.
std::vector<std::string> earlier_loss_warnings(const Declared& declared, Element element,
                                               const Guarantee& guarantee);

}  // namespace cubelet
