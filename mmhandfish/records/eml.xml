<?xml version="1.0" encoding="UTF-8"?>
<eml:eml xmlns:eml="eml://ecoinformatics.org/eml-2.1.1" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
    xsi:schemaLocation="eml://ecoinformatics.org/eml-2.1.1 http://rs.gbif.org/schema/eml-gbif-profile/1.1/eml.xsd"
    packageId="{{ identifier }}" system="http://gbif.org" scope="system" xml:lang="eng">
  <dataset>
    <title xml:lang="eng">{{ title }}</title>
    <creator><individualName><surName>{{ creator }}</surName></individualName></creator>
    <metadataProvider><individualName><surName>{{ creator }}</surName></individualName></metadataProvider>
    <pubDate>{{ today }}</pubDate>
    <language>eng</language>
    <abstract>
      <para>{{ method }} An animal that was seen in several frames is one occurrence. Absences are given only for frames that a person searched in full.{% for sentence in withheld %} {{ sentence }}.{% endfor %}</para>
    </abstract>
    {% if licence %}
    <intellectualRights>
      <para>This work is licensed under <ulink url="{{ licence[1] }}"><citetitle>{{ licence[0] }}</citetitle></ulink>.</para>
    </intellectualRights>
    {% endif %}
    <coverage>
      <geographicCoverage>
        <geographicDescription>The extent of the records</geographicDescription>
        <boundingCoordinates>
          <westBoundingCoordinate>{{ "%f" % lon[0] }}</westBoundingCoordinate>
          <eastBoundingCoordinate>{{ "%f" % lon[1] }}</eastBoundingCoordinate>
          <northBoundingCoordinate>{{ "%f" % lat[1] }}</northBoundingCoordinate>
          <southBoundingCoordinate>{{ "%f" % lat[0] }}</southBoundingCoordinate>
        </boundingCoordinates>
      </geographicCoverage>
      <temporalCoverage>
        <rangeOfDates>
          <beginDate><calendarDate>{{ days[0] }}</calendarDate></beginDate>
          <endDate><calendarDate>{{ days[1] }}</calendarDate></endDate>
        </rangeOfDates>
      </temporalCoverage>
      <taxonomicCoverage>
        {% for name in names %}
        <taxonomicClassification><taxonRankValue>{{ name }}</taxonRankValue></taxonomicClassification>
        {% endfor %}
      </taxonomicCoverage>
    </coverage>
    <contact><individualName><surName>{{ creator }}</surName></individualName></contact>
  </dataset>
</eml:eml>
